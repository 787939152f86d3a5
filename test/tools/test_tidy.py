"""tools/tidy.py checks a file again exactly when something that it depends on has changed."""

import shutil
import sys

import pytest

from harness import BIN, ROOT, run

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(sample CXX)
        add_library(sample a.cpp b.cpp)
        target_precompile_headers(sample PRIVATE <cstddef>)
    """,
    ".clang-tidy": "Checks: '*'\n",
    "a.h": "int a();\n",
    "a.cpp": '#include "a.h"\n',
    "b.cpp": "int b();\n",
}


@pytest.fixture
def check(tmp_path):
    """Builds a project, and returns the files that a stand-in for clang-tidy was then run on."""
    log, program = tmp_path / "log", tmp_path / "clang-tidy"
    program.write_text(f"""#!/bin/sh
        [ "$1" = --version ] && exec echo 22
        basename "$4" >> "{log}"
        ! grep finding "$4"
    """)
    program.chmod(0o755)
    cache = (BIN.parent / "CMakeCache.txt").read_text().splitlines()
    compiler = next(line for line in cache if line.startswith("CMAKE_CXX_COMPILER:"))

    def build_and_check(project, passes=True):
        options = ["-G", "Ninja", f"-D{compiler}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        run("cmake", "-B", "build", *options, cwd=project)
        run("ninja", "-C", "build", cwd=project)
        log.write_text("")
        command = [ROOT / "tools" / "tidy.py", "--program", program, "--cache", tmp_path / "cache"]
        result = run(sys.executable, *command, cwd=project, check=False)
        assert (result.returncode == 0) == passes, str(result)
        return sorted(log.read_text().split())

    return build_and_check


def test_only_changed_and_failed_files_are_checked_again(check, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    assert check(project) == ["a.cpp", "b.cpp"]

    clone = shutil.copytree(project, tmp_path / "clone", ignore=shutil.ignore_patterns("build"))
    assert check(clone) == []

    (project / "a.h").write_text("long a();\n")
    assert check(project) == ["a.cpp"]

    (project / ".clang-tidy").write_text("Checks: 'misc-*'\n")
    assert check(project) == ["a.cpp", "b.cpp"]

    (project / "b.cpp").write_text("int finding();\n")
    assert check(project, passes=False) == ["b.cpp"]
    assert check(project, passes=False) == ["b.cpp"]
