"""What the tests of deploy/ share."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MESHPLAN_BUILD_DIR", ROOT / "build"))
MESHPLAN = BUILD / "bin/meshplan"
SERVER = BUILD / "bin/meshplan-server"

MAIN_JOB = ["search", "deepseek-v3", "--cluster=dgx-h100", "--gpus=2048", "--seq-length=4096"]
MAIN_JOB += ["--global-batch-size=15360", "--json"]

# Llama 3 8B on one node. Without TP, its unsharded state alone takes 135 GiB a GPU.
TRAINING_SCRIPT = """#!/bin/bash
#SBATCH --nodes=1 --gpus-per-node=8
torchrun --nnodes "$SLURM_NNODES" --nproc-per-node 8 pretrain_gpt.py \\
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 \\
  --group-query-attention --num-query-groups 8 --vocab-size 128256 --swiglu --bf16 \\
  --normalization RMSNorm --position-embedding-type rope --untie-embeddings-and-output-weights \\
  --disable-bias-linear --seq-length 4096 --max-position-embeddings 4096 \\
  --micro-batch-size 1 --global-batch-size 64 --tensor-model-parallel-size "${TP:-1}" "$@"
"""


def run(*command, status=0, timeout=120, **options):
    """Runs a command, which must end with `status` unless that is None."""
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    assert status in (None, result.returncode), f"{command}:\n{result.stdout}{result.stderr}"
    return result


def assert_main_job_answers(*command, **options):
    plans = json.loads(run(*command, *MAIN_JOB, **options).stdout)["plans"]
    assert plans[0]["fits"]
    assert plans[0]["layout"]["gpus"] == 2048


@contextlib.contextmanager
def daemon(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


def wait_until_ready(server):
    """The addresses that meshplan-server announces, by kind."""
    addresses = {}
    for line in server.stdout:
        if line == "ready\n":
            return addresses
        kind, address = line.split()
        addresses[kind] = address
    raise AssertionError(f"the server ended with status {server.wait()}")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write_program(path, body):
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def submit_hook(server, **settings):
    """job_submit.lua as an administrator would edit it; values are Lua expressions."""
    text = (ROOT / "deploy/slurm/job_submit.lua").read_text()
    defaults = {
        "action": '"reject"',
        "command": f'"{MESHPLAN}"',
        "connection": f'{{ "--server", "{server}" }}',
        "timeout_seconds": 60,
    }
    for name, value in (defaults | settings).items():
        text, count = re.subn(rf"(?m)^  {name} = .*", f"  {name} = {value},", text)
        assert count == 1, name
    return text
