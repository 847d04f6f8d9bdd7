#!/usr/bin/env python3
"""Time an iteration of each method with Jacobi, over a solve's first 120.

On the CPU the peer is PETSc's form of the method. On a GPU it is the time that the iteration's bytes take at
the bandwidth given.
"""

import csv
from collections.abc import Iterator

from harness import Bench, Row, common_flags, compare
from peers import RECORDED, petsc_rows
from suite import methods
from traffic import iteration_bytes

ITERATIONS = 120
IN_PETSC = ["bicg", "cgs", "tfqmr", "bicgstabl", "lsqr", "jacobi"]
HERMITIAN = ["pipecg", "minres"]
OTHERS = ["qmr", "idr", "gcrodr", "bombardment", "lsmr", "ba"]


def rows(bench: Bench, name: str) -> Iterator[tuple[str, Row]]:
    is_hermitian, on_cpu = "cg" in methods(name), bench.args.device == "cpu"
    wanted, peers = IN_PETSC + HERMITIAN * is_hermitian, {}
    if not on_cpu:
        wanted = wanted + OTHERS + ["cocg"] * is_hermitian
    elif name == "helmholtz":
        return
    else:
        lines = petsc_rows(bench, name, "jacobi", "--maxiter", str(ITERATIONS), "--solvers", *wanted)
        peers = {row["solver"]: row for row in csv.DictReader(RECORDED[:1] + lines)}
    for method in (method for method in wanted if method in (bench.args.only or wanted)):
        flags = ["--solver", method, "--precond", "ba" if method == "ba" else "jacobi", "--rtol", 0]
        run = bench.ours(name, "solve", *flags, "--maxiter", ITERATIONS, "--repeat", 3)[0]
        if on_cpu:
            peer, theirs = "petsc", float(peers[method]["solve_ms"]) / int(peers[method]["iterations"])
        else:
            peer, theirs = "bandwidth", iteration_bytes(bench, name, run) / bench.args.bandwidth / 1e6
        remark = "mixed precision" if run["mixed"] else ""
        yield method, Row(name, run["solve_ms"] / run["iterations"], peer, theirs, remark)


if __name__ == "__main__":
    parser = common_flags(__doc__)
    parser.add_argument("--bandwidth", type=float, default=3000, help="the GPU's, in GB/s")
    parser.add_argument("--only", nargs="+", metavar="METHOD")
    compare(parser.parse_args(), rows)
