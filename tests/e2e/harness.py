"""Runs the real programs, cut off from the user's settings and from every host but loopback."""

import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(__file__).resolve().parent / "data"
BIN = Path(os.environ.get("MESHPLAN_BIN_DIR", ROOT / "build/bin"))

# Embedding, then 16 layers of attention, MLP and two norms, then the final norm.
CONFIG_PARAMETERS = 32000 * 2048 + 16 * (2048 * 5120 + 3 * 2048 * 8192 + 2 * 2048) + 2048


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(folder), "HF_HUB_OFFLINE": "1"}
        self.env |= {name: os.environ[name] for name in os.environ if name.endswith("SAN_OPTIONS")}

    def run(self, line, *, status=0, stdin="", env=None, program="meshplan"):
        done = subprocess.run(
            [BIN / program, *shlex.split(line)],
            input=stdin,
            cwd=self.folder,
            env=self.env | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, f"{line}\n{done.stderr}"
        return done

    def json(self, line, **options):
        return json.loads(self.run(f"{line} --json", **options).stdout)

    def refusal(self, line, status=2, **options):
        done = self.run(line, status=status, **options)
        assert done.stdout == ""
        return done.stderr


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(*flags):
    """Yields the address of a new meshplan-server."""
    command = [BIN / "meshplan-server", "--listen", "127.0.0.1:0", "--log-level", "error", *flags]
    with running(command) as process:
        kind, address = process.stdout.readline().split()
        assert kind == "grpc"
        yield address


def figures(plan):
    return {key: plan[key] for key in ("layout", "fits", "memory", "time")}


def nccl_tests_output(bus_gb_per_second):
    """A made-up all_reduce_perf table for two nodes of eight GPUs."""
    lines = ["# Collective test starting: all_reduce_perf", "# Using devices"]
    for rank in range(16):
        lines.append(
            f"#  Rank {rank:2} Group  0 Pid {100 + rank} on node{rank // 8} "
            f"device {rank % 8} [0x18] NVIDIA H100 80GB HBM3"
        )
    lines.append("#  size  count  type  redop  root" + "  time  algbw  busbw #wrong" * 2)
    lines.append("#  (B)  (elements)" + "  (us)  (GB/s)  (GB/s)" * 2)
    for size in (1 << power for power in range(24, 33)):
        microseconds = 60 + size * 30 / 16 / bus_gb_per_second / 1e3
        algbw = size / microseconds / 1e3
        result = f"  {microseconds:.1f}  {algbw:.2f}  {algbw * 30 / 16:.2f}  0"
        lines.append(f"  {size}  {size // 4}  float  sum  -1{result * 2}")
    return "\n".join(lines) + "\n"


def cache_hub_model(cache, repo, revision="main"):
    """Puts the sample config into a Hugging Face cache, laid out as its client does."""
    commit = "c0ffee" * 6 + "0123"
    folder = cache / f"models--{repo.replace('/', '--')}"
    for part in ("refs", "blobs", f"snapshots/{commit}"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "refs" / revision).write_text(commit)
    (folder / "blobs/1").write_bytes((DATA / "config.json").read_bytes())
    (folder / f"snapshots/{commit}/config.json").symlink_to("../../blobs/1")
    return commit
