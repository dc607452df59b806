from subprocess import PIPE

import pytest
from deployment import SERVER, daemon, wait_until_ready


@pytest.fixture(scope="session")
def server():
    """The address of a running meshplan-server."""
    with daemon(SERVER, "--listen=127.0.0.1:0", "--log-level=off", stdout=PIPE) as process:
        yield wait_until_ready(process)["grpc"]
