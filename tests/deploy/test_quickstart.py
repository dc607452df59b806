"""quickstart in a small stand-in project, with stand-ins for apt-get and sudo."""

import os
import shutil

import pytest
from deployment import ROOT, run, write_program

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(stand_in NONE)
add_custom_target(meshplan ALL COMMAND install -D ../meshplan bin/meshplan COMMAND echo chatter)
add_custom_target(meshplan-server)
if(MESHPLAN_TESTS)
  enable_testing()
  add_test(NAME passes COMMAND true)
  add_test(NAME fails COMMAND false)
endif()
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "a checkout"
    shutil.copytree(ROOT / "deploy/packages", root / "deploy/packages")
    shutil.copy(ROOT / "deploy/quickstart", root / "deploy")
    shutil.copy(ROOT / "CMakePresets.json", root)
    (root / "CMakeLists.txt").write_text(PROJECT)
    (root / "deploy/packages/build.txt").write_text("# A comment.\nbash\n")
    (root / "deploy/packages/test.txt").write_text("")
    write_program(root / "meshplan", 'printf "%s|" "$PWD" "$@" "$(cat)"; exit 3')
    write_program(tmp_path / "apt-get", 'cat; echo "apt-get: $*"')
    write_program(tmp_path / "sudo", 'exec "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return root


def quickstart(root, *args, status):
    return run(root / "deploy/quickstart", *args, status=status, cwd="/usr", input="flags")


def test_hands_on_folder_arguments_input_and_status(checkout):
    result = quickstart(checkout, "search", "two words", status=3)
    assert result.stdout == "/usr|search|two words|flags|"
    assert "chatter" in result.stderr
    assert "apt-get" not in result.stderr


def test_says_what_is_missing_and_then_installs_only_that(checkout):
    (checkout / "deploy/packages/build.txt").write_text("bash\nnot-installed\n")
    result = quickstart(checkout, status=3)
    announcement, update, install = result.stderr.splitlines()[:3]
    assert announcement.endswith(": not-installed")
    assert update.endswith(" update")
    assert install.endswith("--no-install-recommends not-installed")
    assert result.stdout == "/usr|flags|"


def test_runs_the_tests_after_a_build_without_them(checkout):
    quickstart(checkout, status=3)
    assert "1 tests failed out of 2" in quickstart(checkout, "test", status=8).stdout
    assert "0 tests failed out of 1" in quickstart(checkout, "test", "-R", "pass", status=0).stdout


def test_a_failed_build_is_status_1_and_runs_no_older_program(checkout):
    quickstart(checkout, status=3)
    (checkout / "meshplan").unlink()
    assert quickstart(checkout, status=1).stdout == ""


def test_works_in_a_checkout_that_has_moved(checkout):
    quickstart(checkout, status=3)
    quickstart(checkout.rename(checkout.parent / "moved"), status=3)
