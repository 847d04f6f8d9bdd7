#!/usr/bin/env python3
"""Time SciPy's or CuPy's solvers with Jacobi: python_peer.py scipy|cupy FOLDER [NAME ...]

Prints rows with the columns of gpu_peers.csv.
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np
from suite import SUITE, methods, read_petsc


def time_solvers(peer: str, path: Path) -> None:
    arrays = importlib.import_module("cupy" if peer == "cupy" else "numpy")
    package = "cupyx.scipy.sparse" if peer == "cupy" else "scipy.sparse"
    sparse, linalg = importlib.import_module(package), importlib.import_module(package + ".linalg")
    host, rhs = read_petsc(path)
    a, b = sparse.csr_matrix(host), arrays.asarray(rhs)
    inverse = 1 / a.diagonal()
    jacobi = linalg.LinearOperator(a.shape, lambda v: inverse * v, dtype=a.dtype)
    for solver in methods(path.stem):
        options = {"restart": 30} if solver == "gmres" else {}
        times = []
        for limit in (30, 10000, 10000):  # the first pass compiles the kernels
            cycles = limit // 30 if (peer, solver) == ("scipy", "gmres") else limit
            begin = time.perf_counter()
            x, _ = getattr(linalg, solver)(a, b, rtol=1e-8, maxiter=cycles, M=jacobi, **options)
            complex(x[0])  # waits for the device
            times.append(1e3 * (time.perf_counter() - begin))
        residual = np.linalg.norm(rhs - host @ (x.get() if peer == "cupy" else x)) / np.linalg.norm(rhs)
        version = importlib.import_module(peer).__version__
        print(f"{peer},{version},{path.stem},{solver},jacobi,csr,,0,{min(times[1:]):.3f},{residual:.2e}")


if __name__ == "__main__":
    for name in sys.argv[3:] or SUITE:
        time_solvers(sys.argv[1], Path(sys.argv[2], f"{name}.petsc"))
