"""Peers that run within Python: PETSc on one core, and CuPy. Each returns None for what it lacks."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np


def fastest(work: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """In ms: the best of two to nine runs, as fit in a fifth of a second."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 9 and sum(times) < 200):
        begin = time.perf_counter()
        work()
        wait()
        times.append(1e3 * (time.perf_counter() - begin))
    return min(times)


class Petsc:
    name = "PETSc"
    METHODS = {"bicgstab": "bcgs", "bicgstabl": "bcgsl", "jacobi": "richardson", "fcg": "cg", "cocg": "cg"}
    SAME = ("cg", "gmres", "fgmres", "minres", "pipecg", "bicg", "cgs", "tfqmr", "lsqr")
    PRECONDITIONERS = {"jacobi": "jacobi", "ic": "icc", "ilu": "ilu", "ssor": "sor", "amg": "hypre"}

    def __init__(self, a: Any, b: Any) -> None:
        self.petsc = petsc = import_module("petsc4py.PETSc")
        petsc.Options().insertString(import_module("petsc_peer").PRECONDITIONERS["boomeramg-aggressive"])
        petsc.Options().delValue("pc_type")
        self.given, self.matrix, self.b = (a, b), a, petsc.Vec().createWithArray(b)
        self.a = self.converted()

    def converted(self) -> Any:
        a = self.matrix
        return self.petsc.Mat().createAIJ(a.shape, csr=(a.indptr, a.indices, a.data))

    def wait(self) -> None:
        pass

    def product(self, dtype: Any) -> float:
        a, x, y = self.matrix.astype(dtype), self.given[1].astype(dtype), self.b.duplicate()
        return fastest((lambda: self.a.mult(self.b, y)) if dtype is np.float64 else lambda: a @ x)

    def solve(self, method: str, precond: str, rtol: float, maxiter: int) -> float | None:
        kind = method if method in self.SAME else self.METHODS.get(method)
        if kind is None or precond not in self.PRECONDITIONERS:
            return None
        ended = []

        def run() -> None:
            ksp, x = self.petsc.KSP().create(), self.b.duplicate()
            ksp.setOperators(self.converted())
            ksp.setType(kind)
            ksp.getPC().setType(self.PRECONDITIONERS[precond])
            ksp.setNormType(1 if kind == "minres" else 2)
            ksp.setTolerances(rtol=rtol, atol=0, max_it=maxiter, divtol=1e300)
            ksp.setFromOptions()
            ksp.solve(self.b, x)
            ended.append(ksp.getConvergedReason())
            ksp.destroy()

        spent = fastest(run)
        return spent if rtol == 0 or ended[0] > 0 else None


class CuPy:
    name = "CuPy"

    def __init__(self, a: Any, b: Any) -> None:
        self.cupy, self.linalg = import_module("cupy"), import_module("cupyx.scipy.sparse.linalg")
        self.matrix = import_module("cupyx.scipy.sparse").csr_matrix(a)
        self.given = self.matrix, self.cupy.asarray(b)

    def wait(self) -> None:
        self.cupy.cuda.runtime.deviceSynchronize()

    def product(self, dtype: Any) -> float:
        a, x = self.matrix.astype(dtype), self.given[1].astype(dtype)
        return fastest(lambda: [a @ x for _ in range(20)], self.wait) / 20

    def solve(self, method: str, precond: str, rtol: float, maxiter: int) -> float | None:
        if method not in ("cg", "gmres", "cgs", "minres") or precond != "jacobi":
            return None
        a, b = self.given
        tolerance, ended = {"tol" if method == "minres" else "rtol": max(rtol, 1e-300)}, []

        def run() -> None:
            inverse = 1 / a.diagonal()
            m = self.linalg.LinearOperator(a.shape, lambda v: inverse * v, dtype=a.dtype)
            limits = {"maxiter": maxiter, **tolerance, **({"restart": 30} if method == "gmres" else {})}
            ended.append(getattr(self.linalg, method)(a, b, M=m, **limits)[1])

        spent = fastest(run, self.wait)
        return spent if rtol == 0 or ended[0] == 0 else None
