import os
import subprocess
from pathlib import Path

import meshplan
import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MESHPLAN_BUILD_DIR", ROOT / "build"))
SERVER = BUILD / "bin" / "meshplan-server"
JOB = {"cluster": "dgx-h100", "gpus": 16, "seq_length": 4096, "global_batch_size": 64}

for variable in ("MESHPLAN_ADDRESS", "MESHPLAN_TOKEN"):
    os.environ.pop(variable, None)
os.environ["MESHPLAN_SERVER_PATH"] = str(SERVER)


@pytest.fixture(scope="session")
def plans():
    return meshplan.search("llama3-8b", **JOB)


@pytest.fixture
def start_server():
    """Starts a server on loopback with these flags, and gives its address and process."""
    started = []

    def start(*flags):
        command = [SERVER, "--listen=127.0.0.1:0", "--exit-with-stdin", "--log-level=error", *flags]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        started.append(server)
        return server.stdout.readline().split()[1], server

    yield start
    for server in started:
        server.communicate(timeout=120)
