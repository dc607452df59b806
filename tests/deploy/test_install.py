import pytest
from deployment import BUILD, assert_main_job_answers, run

CONSUMER_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(meshplan 0.1 REQUIRED)
add_executable(consumer main.cc)
target_link_libraries(consumer meshplan::client)
"""
CONSUMER = """
#include <meshplan/client.h>
#include <iostream>
int main(int, char** argv) {
  meshplan::v1::InspectRequest request;
  request.mutable_model()->set_name("deepseek-v3");
  auto client = meshplan::client::Client::Connect({.address = argv[1]}).value();
  std::cout << client.Inspect(request).value().parameters() / 1'000'000'000;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def test_the_main_job_runs_outside_the_checkout(prefix):
    assert_main_job_answers(prefix / "bin/meshplan", cwd="/")


def test_the_drop_in_command_is_installed(prefix):
    assert "estimate_from_hf" in run(prefix / "bin/estimate_from_hf", "--help").stdout


def test_completion_loads(prefix):
    script = prefix / "share/bash-completion/completions/meshplan"
    run("bash", "-c", 'source "$0" && complete -p meshplan', script)


def test_the_api_compiles_where_it_is_installed(prefix):
    run("protoc", f"-I{prefix}/include", "-o/dev/null", "meshplan/v1/planner.proto", cwd="/")


def test_another_project_calls_the_server_through_the_package(prefix, server, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER_PROJECT)
    (tmp_path / "main.cc").write_text(CONSUMER)
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path, timeout=500)
    assert run(tmp_path / "build/consumer", server).stdout == "671"
