"""What test_mpi.py runs on three ranks."""

import numpy as np
import pytest
from conftest import assert_solves, general, wave
from mpi4py import MPI

import reticulite

comm = MPI.COMM_WORLD
a, b = general(30, np.complex128), wave(900, np.complex128)
own = slice(*[0, 500, 500, 900][comm.rank : comm.rank + 2])
is_last = comm.rank == 2


def whole(part):
    return np.concatenate(comm.allgather(part))


solver = reticulite.Solver(a[own], comm=comm, precond="ilu")
assert_solves(a, whole(solver.solve(b[own]).x), b)
solver.update_values(2 * a[own].data)
assert_solves(2 * a, whole(solver.solve(b[own]).x), b)
assert_solves(a, whole(reticulite.solve(a[own], b[own], comm=comm, M=lambda r: r / 4).x), b)

with pytest.raises(ValueError, match="b has the shape"):
    solver.solve(b[own][is_last:])
with pytest.raises(ValueError, match="CSR"):
    reticulite.Solver(a[own].tocoo() if is_last else a[own], comm=comm)
with pytest.raises(ZeroDivisionError if is_last else RuntimeError):
    solver.solve(b[own], callback=lambda _: 1 / (not is_last))
with pytest.raises(reticulite.NotConverged):
    solver.solve(b[own] * (np.nan if is_last else 1))
assert_solves(2 * a, whole(solver.solve(b[own]).x), b)

# On a communicator of the caller's, one rank solves alone and two together.
part = comm.Split(comm.rank > 0)
rows = slice(*[(0, 900), (0, 400), (400, 900)][comm.rank])
assert_solves(a, np.concatenate(part.allgather(reticulite.solve(a[rows], b[rows], comm=part).x)), b)
print("passed")
