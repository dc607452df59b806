"""Generates the message classes from the project's .proto files, then builds the package."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).resolve().parent
PROTO_ROOT = HERE.parent.parent / "proto"
SOURCE_ROOT = HERE / "src"
GENERATED = SOURCE_ROOT / "meshplan" / "v1"


def protoc() -> list[str]:
    if importlib.util.find_spec("grpc_tools"):
        return [sys.executable, "-m", "grpc_tools.protoc"]
    if shutil.which("protoc"):
        return ["protoc"]
    sys.exit("meshplan needs a Protobuf compiler to build: install grpcio-tools or protoc")


def generate() -> None:
    protos = sorted(PROTO_ROOT.glob("meshplan/v1/*.proto"))
    if not protos:  # a source archive, which holds the classes already
        return
    shutil.rmtree(GENERATED, ignore_errors=True)
    outputs = [f"--python_out={SOURCE_ROOT}", f"--pyi_out={SOURCE_ROOT}"]
    subprocess.run([*protoc(), f"-I{PROTO_ROOT}", *outputs, *protos], check=True)
    (GENERATED / "__init__.py").write_text('"""The messages of the API."""\n')


def oldest_protobuf() -> str:
    """Generated code runs only on a Protobuf that is no older than its compiler."""
    header = (GENERATED / "planner_pb2.py").read_text()
    stamp = re.search(r"Protobuf Python Version: ([\d.]+\d)", header)
    return stamp[1] if stamp else "4.21"


generate()
setup(install_requires=["grpcio>=1.51", f"protobuf>={oldest_protobuf()}"])
