"""The package as pip installs it, the examples, and the code in its manual."""

import json
import os
import re
import shutil
import subprocess
import sys

import grpc
import meshplan
import pytest
from conftest import BUILD, ROOT
from google.protobuf import json_format
from meshplan.v1 import search_pb2

EXAMPLES = ROOT / "client" / "examples"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def best_step_seconds():
    job = {"cluster": "dgx-h100", "gpus": 64, "seq_length": 8192, "global_batch_size": 128}
    return meshplan.search("llama3-70b", **job).best.time.step_seconds


def test_a_wheel_built_from_a_git_url_runs_the_example(tmp_path, best_step_seconds):
    repository = tmp_path / "repository"
    for folder in ("proto", "client/python"):
        shutil.copytree(ROOT / folder, repository / folder)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step)

    site = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path}
    pip = [sys.executable, "-m", "pip", "--no-cache-dir"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(*pip, "wheel", *offline, f"git+{repository.as_uri()}#subdirectory=client/python", **site)
    run(*pip, "install", *offline, "--target=site", *tmp_path.glob("meshplan-*.whl"), **site)

    for typing_file in ("py.typed", "v1/plan_pb2.pyi"):
        assert (tmp_path / "site" / "meshplan" / typing_file).exists()
    output = run(sys.executable, EXAMPLES / "search.py", **site)
    assert f"{best_step_seconds:.3f}" in output
    assert "#SBATCH --nodes=8" in output


def test_the_cpp_example(start_server, best_step_seconds):
    output = run(BUILD / "tests" / "search_example", start_server()[0])
    assert float(re.search(r": (\S+) s", output)[1]) == pytest.approx(best_step_seconds, rel=1e-5)


def test_the_grpcurl_examples_request(start_server, best_step_seconds):
    """Debian has no grpcurl, so the script's method and body are also sent without it."""
    call = r" (meshplan\S+) <<'END'\n(.*)^END"
    method, body = re.search(call, (EXAMPLES / "search.sh").read_text(), re.S | re.M).groups()
    request = json_format.Parse(body, search_pb2.SearchRequest()).SerializeToString()
    with grpc.insecure_channel(start_server()[0], [("grpc.enable_http_proxy", 0)]) as channel:
        reply = search_pb2.SearchResponse.FromString(channel.unary_unary(f"/{method}")(request))
    assert reply.plans[0].time.step_seconds == best_step_seconds


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_the_grpcurl_example(start_server, best_step_seconds):
    plan = json.loads(run(EXAMPLES / "search.sh", start_server()[0]))["plans"][0]
    assert best_step_seconds in plan["time"].values()


def test_the_manual(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    assert "step s" in run(sys.executable, "-c", "\n".join(blocks), cwd=tmp_path)
