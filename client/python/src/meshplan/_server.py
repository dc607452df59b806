"""A meshplan-server for this process alone."""

import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path

from meshplan._errors import UnavailableError
from meshplan._inputs import FilePath

_START_SECONDS = 30
_STOP_SECONDS = 5
_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path has about 100 bytes


class PrivateServer:
    """Listens on a Unix socket in a folder that only this user can enter.

    It starts when its address is first asked for, and again if it has died. It ends on `stop`,
    when it is no longer referred to, or with this process, however that ends.
    """

    def __init__(self, binary: FilePath | None = None) -> None:
        self._binary = binary
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._finalizer: weakref.finalize[..., PrivateServer] | None = None
        self._owner = 0
        self._address = ""

    def is_running(self) -> bool:
        return self._owner == os.getpid() and bool(self._process and self._process.poll() is None)

    def address(self) -> str:
        with self._lock:
            if not self.is_running():
                self.stop()
                self._start()
            return self._address

    def stop(self) -> None:
        if self._finalizer:
            self._finalizer()

    def _start(self) -> None:
        wanted = self._binary or os.environ.get("MESHPLAN_SERVER_PATH") or "meshplan-server"
        binary = shutil.which(wanted)
        if binary is None:
            raise UnavailableError(
                f"{os.fspath(wanted)!r} was not found; install meshplan, set MESHPLAN_SERVER_PATH "
                "to the program, or give the address of a running server"
            )
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
        folder = Path(tempfile.mkdtemp(prefix="meshplan-", dir=None if is_short else "/tmp"))
        self._address = f"unix:{folder}/socket"
        # Settings meant for a shared server, such as its TLS or its HTTP port, must not reach this.
        env = {k: v for k, v in os.environ.items() if not k.startswith("MESHPLAN_SERVER_")}
        try:
            with (folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    [binary, "--listen", self._address, "--exit-with-stdin", "--log-level=error"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=env,
                    start_new_session=True,  # Ctrl-C is for the caller
                )
        except OSError as error:
            shutil.rmtree(folder)
            raise UnavailableError(f"{binary} cannot be run: {error.strerror}") from error
        self._process, self._owner = process, os.getpid()
        self._finalizer = weakref.finalize(self, _end, process, folder, self._owner)
        if not _becomes_ready(process):
            said = (folder / "log").read_text(errors="replace").strip()
            self.stop()
            raise UnavailableError(f"{binary} did not start: {said or 'it gave no reason'}")


def _becomes_ready(process: subprocess.Popen[bytes]) -> bool:
    watchdog = threading.Timer(_START_SECONDS, process.kill)
    watchdog.start()
    try:
        return b"ready\n" in (process.stdout or ())
    finally:
        watchdog.cancel()


def _end(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() != owner:  # a forked child leaves its parent's server alone
        return
    with process:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)
