#!/usr/bin/env python3
"""Run the matrix operations and their peers on the suite, side by side, and print the ratios.

On a GPU the peer is cuSPARSE, which the testers run themselves. On the CPU the peers are SciPy and sprs.
"""

import json
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from harness import HERE, Bench, Row, common_flags, compare, output
from suite import read_petsc

OPERATIONS = {
    "spmv": [],
    "spmm": ["--format", "csr", "--columns", "8,48"],
    "spgemm": [],
    "transpose": ["--format", "csr"],
}
# SpMV counts on the matrices that its format pads by less than half.
MOST_PADDING = 1.5


def cpu_peers(bench: Bench, name: str) -> Iterator[Any]:
    prolongator = bench.folder / "prolongator.npz"
    example = [
        "--release",
        "--quiet",
        "--manifest-path",
        HERE.parent / "Cargo.toml",
        "--example",
        "sprs_peer",
    ]
    yield from map(json.loads, output("cargo", "run", *example, "--", bench.path(name), prolongator))
    a, p = read_petsc(bench.path(name))[0], sp.load_npz(prolongator).tocsr()

    def timed(case: str, work: Callable[..., object], *operands: object) -> Any:
        seconds = min(timeit.repeat(lambda: work(*operands), number=1, repeat=4))
        return {"format": "scipy", "case": case, "ms": 1e3 * seconds, "ok": True}

    for count in (8, 48):
        x = np.random.default_rng(1).uniform(-1, 1, (a.shape[1], count)).astype(a.dtype)
        yield timed(f"{count} by rows", a.dot, x)
        yield timed(f"{count} by columns", a.dot, np.asfortranarray(x))
    yield from (timed("A*A", a.dot, a), timed("A*P", a.dot, p), timed("A^T", a.tocsc))


def rows(bench: Bench, name: str) -> Iterator[tuple[str, Row]]:
    on_cpu = bench.args.device == "cpu"
    others = list(cpu_peers(bench, name)) if on_cpu else []
    for operation in bench.args.operations.split(","):
        if operation == "spmv" and on_cpu:
            continue
        runs = bench.ours(name, "test", operation, *OPERATIONS[operation])
        theirs = [run for run in runs if run["format"].startswith("cusparse")] + others
        for run in (run for run in runs if run not in theirs and run["padding"] < MOST_PADDING):
            rivals = [rival for rival in theirs if rival["case"] == run["case"] and rival["ok"]]
            if operation == "spmv":
                by_format = {rival["format"]: rival for rival in rivals}
                rivals = [by_format.get(f"cusparse-{run['format']}", by_format["cusparse-csr"])]
            if best := min(rivals, key=lambda rival: rival["ms"], default=None):
                title = f"{operation} {run['format'] if operation == 'spmv' else run['case']}"
                ours = run["ms"] if run["ok"] else float("inf")
                yield title, Row(name, ours, best["format"], best["ms"], f"{run['gbs']:.0f} GB/s")


if __name__ == "__main__":
    parser = common_flags(__doc__)
    parser.add_argument("--operations", default=",".join(OPERATIONS), help="some of %(default)s")
    compare(parser.parse_args(), rows)
