#!/usr/bin/env python3
"""Run the solvers and their peers on the suite, side by side, and print the ratios.

On the CPU the peers are PETSc, a rank for each core, and SciPy for the complex problem; times include set-up.
On a GPU they are cuSPARSE and CuPy, and the H100 rows of gpu_peers.csv for libraries that are not run.
Those rows are marked * and count for seed 1 only.
"""

import csv
from collections.abc import Iterator
from typing import Any

from harness import HERE, PYTHON, Bench, Row, common_flags, compare, output
from suite import methods

RECORDED = (HERE / "gpu_peers.csv").read_text().splitlines()
# A peer's run counts if its true residual is under this.
ACCEPTED = 2e-8


def cusparse_rows(bench: Bench, name: str) -> list[str]:
    program = bench.folder / "cusparse_peer"
    if not program.exists():
        flags = ["-O3", "-arch=native", "-Xcompiler", "-fopenmp", "-lcusparse", "-lcublas"]
        output("nvcc", HERE / "cusparse_peer.cu", *flags, "-o", program)
    return output(program, bench.folder, name, "jacobi", *methods(name))


def peers(bench: Bench, name: str) -> list[dict[str, str]]:
    args, lines, is_complex = bench.args, RECORDED[:1], name == "helmholtz"
    if args.device == "cpu" and is_complex:
        lines += output(*PYTHON, HERE / "python_peer.py", "scipy", bench.folder, name)
    elif args.device == "cpu":
        lines += output(
            "mpirun",
            "-n",
            args.cores,
            *PYTHON,
            HERE / "petsc_peer.py",
            bench.folder,
            name,
            "--only",
            "jacobi",
        )
    elif not args.recorded_only:
        lines += output(*PYTHON, HERE / "python_peer.py", "cupy", bench.folder, name)
        lines += [] if is_complex else cusparse_rows(bench, name)
    found = list(csv.DictReader(lines))
    if args.device == "cuda" and args.seed == 1:
        live = {row["peer"] for row in found}
        recorded = (row for row in csv.DictReader(RECORDED) if row["peer"] not in live)
        found += [{**row, "peer": row["peer"] + "*"} for row in recorded if row["matrix"] == name]
    found = [row for row in found if row["solve_ms"] and row["preconditioner"] in ("", "jacobi")]
    return [row for row in found if float(row["true_residual"] or 0) < ACCEPTED]


def rows(bench: Bench, name: str) -> Iterator[tuple[str, Row]]:
    def cost(run: Any) -> float:
        return float(run["solve_ms"]) + (float(run["setup_ms"] or 0) if bench.args.device == "cpu" else 0)

    rivals = peers(bench, name)
    for method in ["spmv", *methods(name)]:
        best = min((row for row in rivals if row["solver"] == method), key=cost, default=None)
        if best and method == "spmv":
            run = bench.ours(name, "test", "spmv", "--format", "packed")[0]
            remark = f"{run['gbs']:.0f} GB/s, packing {run['setup_ms'] / run['ms']:.0f} products"
            yield (
                "SpMV",
                Row(name, run["ms"] if run["ok"] else float("inf"), best["peer"], cost(best), remark),
            )
        elif best:
            run = bench.ours(name, "solve", "--solver", method, "--precond", "jacobi", "--repeat", 3)[0]
            remark = f"{run['iterations']} iterations, set-up {run['setup_ms']:.2f} ms"
            ours = cost(run) if run["converged"] else float("inf")
            yield "Solve", Row(f"{name} {method}", ours, best["peer"], cost(best), remark)


if __name__ == "__main__":
    parser = common_flags(__doc__)
    parser.add_argument("--recorded-only", action="store_true", help="run no peer on the GPU")
    compare(parser.parse_args(), rows)
