"""The C, Fortran and Python interfaces on several ranks. RETICULITE_MPI says that they were built for it."""

import os
import sys
from pathlib import Path

import pytest
from conftest import samples
from test_c import HERE, build, run, scratch  # noqa: F401

pytestmark = pytest.mark.skipif(not os.environ.get("RETICULITE_MPI"), reason="needs the feature mpi")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--timeout", 200, "-n", 3]


def test_c_errors_reach_every_rank():
    run(*MPIRUN, build(HERE / "ranks.c", "mpicc"))


def test_python():
    assert run(*MPIRUN, sys.executable, "-m", "mpi4py", HERE / "ranks.py").count("passed") == 3


@pytest.mark.parametrize(
    ("language", "suffix", "compiler"), [("c", ".c", "mpicc"), ("fortran", ".f90", "mpifort")]
)
def test_the_manual(language, suffix, compiler):
    Path("sample" + suffix).write_text(*samples("mpi.md", language))
    run(*MPIRUN, build(Path("sample" + suffix), compiler))


def test_the_manuals_python():
    run(*MPIRUN, sys.executable, "-m", "mpi4py", "-c", *samples("mpi.md", "python"))
