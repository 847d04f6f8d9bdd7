"""Sparse linear solvers for CPUs and CUDA GPUs that confirm their answers."""

import os

from . import _native, dense
from ._cuda import find_nvidia_wheels, nvrtc_version
from ._eig import eig
from ._preconditioner import Preconditioner
from ._result import NotConverged, Result
from ._scipy import bicgstab, cg, gmres, minres
from ._solver import Solver, solve

__all__ = [
    "NotConverged",
    "Preconditioner",
    "Result",
    "Solver",
    "bicgstab",
    "cg",
    "dense",
    "eig",
    "gmres",
    "minres",
    "nvrtc_version",
    "solve",
]
__version__: str = _native.VERSION

find_nvidia_wheels()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.note_fork)
