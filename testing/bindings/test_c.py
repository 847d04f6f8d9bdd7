"""Builds and runs programs against the C library that is installed in RETICULITE_PREFIX."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, needs_gpu, samples

HERE = Path(__file__).parent
PREFIX = Path(os.environ.get("RETICULITE_PREFIX", "/usr/local"))
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
TRAPS = "-ffpe-trap=invalid,zero,overflow"
COMPILERS = {
    ".c": ["cc", "-std=c11", *STRICT],
    ".cpp": ["c++", "-std=c++17", "-pthread", *STRICT],
    ".f90": ["gfortran", "-std=f2018", "-fcheck=all", TRAPS, *STRICT, PREFIX / "include/reticulite.f90"],
    ".cu": ["nvcc", "-std=c++17", "-arch=native", "--forward-unknown-to-host-compiler"],
}
VALGRIND = ["valgrind", "--quiet", "--fair-sched=yes", "--leak-check=full", "--error-exitcode=1"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(PREFIX / "lib/pkgconfig"))


def run(*command):
    if not os.environ.get("CI") and not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return done.stdout


def build(source, wrapper=None):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "reticulite"))
    compiler, *options = COMPILERS[source.suffix]
    run(wrapper or compiler, *options, source, "-o", "program", *flags, "-lm")
    return "./program"


def cmake(source):
    run("cmake", "-S", source, "-B", "build", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    run("cmake", "--build", "build")


@pytest.mark.parametrize("name", ["errors.c", "spectra.c", "features.cpp", "features.f90"])
def test_program(name):
    run(build(HERE / name))


@needs_gpu
def test_gpu_with_host_arrays():
    run(build(HERE / "features.cpp"), "--device cuda")


@needs_gpu
def test_gpu_memory_streams_and_resets():
    run(build(HERE / "devices.cu"))


def test_the_c_example_is_right_and_clean():
    cmake(ROOT / "examples/c")
    assert "20 steps" in run(*VALGRIND, f"--suppressions={ROOT}/examples/c/valgrind.supp", "build/heat")


def test_the_static_library_and_the_fortran_example_through_cmake():
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(both C Fortran)
        find_package(reticulite 0.1 REQUIRED)
        add_executable(static "{ROOT}/examples/c/heat.c")
        target_link_libraries(static reticulite::static)
        add_executable(fortran "{ROOT}/examples/fortran/heat.f90")
        target_link_libraries(fortran reticulite::fortran)
    """)
    cmake(".")
    assert "20 steps" in run("build/static")
    assert "reticulite" not in run("ldd", "build/static")
    assert "20 steps" in run("build/fortran")


def test_fortran_has_the_headers_constants():
    def constants(name):
        return dict(re.findall(r"(RETICULITE_\w+)(?: = | )(\d+)\b", (PREFIX / "include" / name).read_text()))

    assert constants("reticulite.f90") == constants("reticulite.h") != {}


@pytest.mark.parametrize(("language", "suffix"), [("c", ".c"), ("cpp", ".cpp"), ("fortran", ".f90")])
def test_the_manual(language, suffix):
    for sample in samples("c.md", language):
        Path("sample" + suffix).write_text(sample)
        run(build(Path("sample" + suffix)))
