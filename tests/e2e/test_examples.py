"""Every example in the manuals and in --help runs."""

import re
import subprocess
import urllib.request

import pytest
from harness import BIN, ROOT, cache_hub_model, running

PROGRAMS = ("meshplan ", "estimate_from_hf ", "deploy/quickstart ", "build/bin/meshplan ")


def commands_in(lines):
    for line in map(str.strip, lines):
        # The quickstart builds and then hands its arguments on; its `test` would run this file.
        if line.startswith(PROGRAMS) and not line.startswith("deploy/quickstart test"):
            yield re.sub(r"^(deploy/quickstart|build/bin/meshplan) ", "meshplan ", line)


def has_page(cli):
    """A build without Node.js refuses these examples as not supported, before it reads a flag."""
    done = subprocess.run([BIN / "meshplan", "ui", "--port=x"], env=cli.env, capture_output=True)
    return done.returncode != 4


def run_examples(cli, server, commands):
    assert commands
    for command in commands:
        if re.search(r"^meshplan ui\b|--report", command) and not has_page(cli):
            continue
        for repo in re.findall(r"^meshplan \w+ ([\w-]+/[\w.-]+)", command):
            cache_hub_model(cli.folder / ".cache/huggingface/hub", repo)
        command = re.sub(r"--server \S+", f"--server {server}", command)
        options = {"cwd": cli.folder, "env": cli.env}
        if command.startswith("meshplan ui"):
            with running(["bash", "-c", f"exec {command} --port 0"], **options) as ui:
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert b"<title>" in direct.open(ui.stdout.readline().strip()).read()
            continue
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, capture_output=True, text=True, timeout=300, **options)
        stated = re.search(r"# .*exit status (\d)", command)
        assert done.returncode == (int(stated[1]) if stated else 0), f"{command}\n{done.stderr}"


@pytest.mark.parametrize("manual", ["README.md", "client/SKILL.md", "docs/cli.md"])
def test_manual(cli, server, manual):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / manual).read_text(), re.S | re.M)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    run_examples(cli, server, list(commands_in(lines)))


def verbs(cli):
    listed = cli.run("--help").stdout.split("Commands\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def test_help(cli, server):
    pages = [cli.run(f"{verb} --help").stdout for verb in ["", *verbs(cli)]]
    pages.append(cli.run("--help", program="estimate_from_hf").stdout)
    lines = [line for page in pages for line in page.partition("Examples\n")[2].splitlines()]
    run_examples(cli, server, list(commands_in(lines)))


@pytest.mark.parametrize("manual", ["client/SKILL.md", "docs/cli.md"])
def test_a_manual_names_only_flags_that_exist(cli, manual):
    known = set(re.findall(r"--[a-z][\w-]*", cli.run("completion bash").stdout))
    named = set(re.findall(r"(?<![\w=-])--[a-z][\w-]*", (ROOT / manual).read_text()))
    assert named - known == set()
