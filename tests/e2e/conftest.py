import shutil

import pytest
from harness import DATA, Cli, nccl_tests_output, serving


@pytest.fixture(scope="session")
def server():
    with serving() as address:
        yield address


@pytest.fixture
def cli(tmp_path):
    """Plans in its own process, in a folder of sample files."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    (tmp_path / "all_reduce.txt").write_text(nccl_tests_output(150))
    return Cli(tmp_path)


@pytest.fixture
def remote(cli, server):
    """The same through the server."""
    through_server = Cli(cli.folder)
    through_server.env["MESHPLAN_ADDRESS"] = server
    return through_server
