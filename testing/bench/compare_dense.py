"""Times the dense eigensolver on the CPU beside SciPy's `eigh`, both from Python: compare_dense.py N..."""

import sys
import time
from typing import Any

import numpy as np
import scipy.linalg

from reticulite import dense


def seconds(eigh: Any, a: Any, request: dict[str, Any]) -> tuple[float, Any]:
    # The other library's threads spin for a while after its call.
    time.sleep(0.2)
    begin = time.perf_counter()
    result = eigh(a, **request)
    return time.perf_counter() - begin, result if request.get("eigvals_only") else result[0]


def compare(n: int) -> None:
    half = np.random.default_rng(1).uniform(-1, 1, (n, n))
    a = np.asfortranarray(half + half.T)
    cases: dict[str, tuple[dict[str, Any], list[str]]] = {
        "values": ({"eigvals_only": True}, ["evr", "evd"]),
        "tenth": ({"subset_by_index": (0, n // 10 - 1)}, ["evr", "evx"]),
        "all": ({}, ["evr", "evd"]),
    }
    for name, (request, drivers) in cases.items():
        calls = {"ours": (dense.eigh, {"device": "cpu"})}
        calls |= {driver: (scipy.linalg.eigh, {"driver": driver}) for driver in drivers}
        turns = [{who: seconds(f, a, request | more) for who, (f, more) in calls.items()} for _ in range(3)]
        best = {who: 1e3 * min(turn[who][0] for turn in turns) for who in calls}
        ours, theirs = turns[0]["ours"][1], turns[0]["evr"][1]
        print(
            f"{name:7}n {n}",
            *(f"{who} {ms:.0f} ms" for who, ms in best.items()),
            f"speed-up {min(best[driver] for driver in drivers) / best['ours']:.2f}",
            f"difference {np.abs(ours - theirs).max() / np.abs(theirs).max():.1e}",
            sep="  ",
        )


if __name__ == "__main__":
    for size in sys.argv[1:]:
        compare(int(size))
