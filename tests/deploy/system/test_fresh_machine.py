"""The ways to install, each in a root folder of its own that holds a minimal Debian 12."""

import shutil

import pytest
from deployment import BUILD, ROOT, assert_main_job_answers, run

HOUR = 3600
PATH = "/usr/sbin:/usr/bin"


@pytest.fixture(scope="module")
def minimal_debian(tmp_path_factory):
    """Made from the mirror that this machine uses."""
    root = tmp_path_factory.mktemp("debian")
    root.chmod(0o755)  # pytest's 0700 would shut out all users but root
    query = ["apt-get", "indextargets", "--format=$(REPO_URI)", "Codename: bookworm"]
    mirror = run(*query, "Origin: Debian").stdout.split()[0]
    run("debootstrap", "--variant=minbase", "bookworm", root, mirror, timeout=HOUR)
    shutil.copy("/etc/hosts", root / "etc")
    yield root
    shutil.rmtree(root)


@pytest.fixture
def machine(minimal_debian, tmp_path):
    """A copy of it, and the start of a command line that runs inside."""
    root = tmp_path / "root"
    run("cp", "--archive", minimal_debian, root)
    isolated = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", f"--root={root}"]
    yield root, [*isolated, "env", f"PATH={PATH}", "HOME=/tmp"]
    shutil.rmtree(root)


def test_the_package(machine):
    root, inside = machine
    run("cpack", "-B", root / "tmp", cwd=BUILD, timeout=HOUR)
    package = "/tmp/" + next(root.glob("tmp/*.deb")).name
    run(*inside, "apt-get", "update", timeout=HOUR)
    run(*inside, "apt-get", "install", "--yes", "--no-install-recommends", package, timeout=HOUR)
    as_image_user = ["setpriv", "--reuid=65532", "--regid=65532", "--clear-groups"]
    assert_main_job_answers(*inside, *as_image_user, "meshplan")
    server = ["meshplan-server", "--listen=127.0.0.1:0", "--exit-with-stdin"]
    assert "ready" in run(*inside, *as_image_user, *server, input="").stdout

    run(*inside, "apt-get", "install", "--yes", "--no-install-recommends", "systemd", timeout=HOUR)
    unit = "/lib/systemd/system/meshplan-server.service"
    assert run(*inside, "systemd-analyze", "verify", "--man=no", unit).stderr == ""
    run(*inside, "systemd-analyze", "security", "--offline=true", "--threshold=15", unit)

    run(*inside, "apt-get", "purge", "--yes", "meshplan")
    assert not list(root.glob("usr/**/*meshplan*"))


def test_a_clone(machine):
    root, inside = machine
    run("git", "clone", ROOT.as_uri(), root / "opt/meshplan")
    assert_main_job_answers(*inside, "/opt/meshplan/deploy/quickstart", timeout=HOUR)
