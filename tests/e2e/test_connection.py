"""The CLI against servers that want something of it."""

import socket
import subprocess

import pytest
from harness import serving


@pytest.fixture
def closed_port():
    """An address of ours that refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def make_certificate(folder, name):
    command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
        -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def test_no_server(cli, closed_port):
    assert f"no answer from {closed_port}" in cli.refusal(f"catalog --server {closed_port}", 1)


def test_credentials_without_a_server_are_refused(cli):
    assert "needs --server" in cli.refusal("catalog --tls")


def test_print_request_needs_no_server(cli, closed_port):
    request = cli.json(f"inspect llama3-8b --server {closed_port} --print-request")
    assert request == {"model": {"name": "llama3-8b"}}


def test_one_live_replica_is_enough(cli, server, closed_port):
    for _ in range(6):
        assert cli.json(f"catalog --server {closed_port},{server}")["models"]


def test_proxy_variables_are_ignored(remote, closed_port):
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], f"http://{closed_port}")
    assert remote.json("catalog", env=proxies)["models"]


def test_tokens(cli):
    (cli.folder / "tokens").write_text("a-long-enough-secret-token\n")
    (cli.folder / "mine").write_bytes(b"\xef\xbb\xbfa-long-enough-secret-token\r\n")
    with serving("--token-file", cli.folder / "tokens") as address:
        line = f"catalog --server {address}"
        assert cli.json(f"{line} --token-file mine")["models"]
        assert cli.json(line, env={"MESHPLAN_TOKEN": "a-long-enough-secret-token"})["models"]
        error = cli.refusal(line, 1, env={"MESHPLAN_TOKEN": "wrong-one"})
        assert "--token-file" in error and "wrong-one" not in error


def test_mutual_tls(cli):
    for name in ("server", "client"):
        make_certificate(cli.folder, name)
    files = {"cert": "server.pem", "key": "server.key", "client-ca": "client.pem"}
    with serving(*(f"--tls-{flag}={cli.folder / name}" for flag, name in files.items())) as address:
        line = f"catalog --server {address}"
        identity = "--tls-cert client.pem --tls-key client.key"
        assert cli.json(f"{line} --tls-ca server.pem {identity}")["models"]
        assert "--tls" in cli.refusal(f"{line} --tls-ca server.pem", 1)
        assert "--tls" in cli.refusal(f"{line} --tls-ca client.pem {identity}", 1)
        assert "PEM" in cli.refusal(f"{line} --tls-ca config.json")
