#!/usr/bin/env python3
"""Run reticulite and its peers on the suite, side by side, and print the ratios.

On the CPU the peers are PETSc, a rank for each core, and SciPy for the complex problem; times include set-up.
On a GPU they are cuSPARSE and CuPy, and the H100 rows of gpu_peers.csv for libraries that are not run.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from suite import SUITE, methods

HERE = Path(__file__).resolve().parent
RECORDED = (HERE / "gpu_peers.csv").read_text().splitlines()
# A peer's run counts if its true residual is under this.
ACCEPTED = 2e-8


@dataclass
class Row:
    name: str
    ours: float
    peer: str
    theirs: float
    remark: str


def output(*command: object, statuses: tuple[int, ...] = (0,)) -> list[str]:
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in statuses:
        sys.exit(f"{command[0]} failed with status {done.returncode}")
    return done.stdout.splitlines()


@dataclass
class Bench:
    program: Path
    folder: Path
    device: str
    cores: int
    recorded_only: bool
    seed: int

    def peers(self, name: str) -> list[dict[str, str]]:
        python = [sys.executable, "-B"]
        lines = RECORDED[:1]
        if self.device == "cpu" and name == "helmholtz":
            lines += output(*python, HERE / "python_peer.py", "scipy", self.folder, name)
        elif self.device == "cpu":
            petsc = [HERE / "petsc_peer.py", self.folder, name, "--only", "jacobi"]
            lines += output("mpirun", "-n", self.cores, *python, *petsc)
        elif not self.recorded_only:
            lines += output(*python, HERE / "python_peer.py", "cupy", self.folder, name)
            if name != "helmholtz":
                lines += output(self.folder / "cusparse_peer", self.folder, name, "jacobi", *methods(name))
        rows = list(csv.DictReader(lines))
        if self.device == "cuda" and self.seed == 1:
            live = {row["peer"] for row in rows}
            recorded = (row for row in csv.DictReader(RECORDED) if row["peer"] not in live)
            rows += [{**row, "peer": row["peer"] + "*"} for row in recorded if row["matrix"] == name]
        return [row for row in rows if row["solve_ms"] and float(row["true_residual"] or 0) < ACCEPTED]

    def ours(self, name: str, *words: str) -> Any:
        flags = ["--device", self.device, "--threads", self.cores, "--json"]
        return json.loads(
            output(self.program, *words, self.folder / f"{name}.petsc", *flags, statuses=(0, 1))[0]
        )

    def cost(self, run: Any) -> float:
        return float(run["solve_ms"]) + (float(run["setup_ms"] or 0) if self.device == "cpu" else 0)

    def rows(self, name: str) -> Iterator[tuple[str, Row]]:
        peers = self.peers(name)
        for method in ["spmv", *methods(name)]:
            rivals = [
                row for row in peers if row["solver"] == method and row["preconditioner"] in ("", "jacobi")
            ]
            if not rivals:
                continue
            best = min(rivals, key=self.cost)
            if method == "spmv":
                run = self.ours(name, "test", "spmv", "--packed-only")
                remark = f"{run['gbs']:.0f} GB/s, packing {run['setup_ms'] / run['ms']:.0f} products"
                ours = run["ms"]
                yield "SpMV", Row(name, ours, best["peer"], self.cost(best), remark)
                continue
            run = self.ours(name, "solve", "--solver", method, "--precond", "jacobi", "--repeat", "3")
            remark = f"{run['iterations']} iterations, set-up {run['setup_ms']:.2f} ms"
            ours = self.cost(run) if run["converged"] else float("inf")
            yield "Solve", Row(f"{name} {method}", ours, best["peer"], self.cost(best), remark)


def print_table(title: str, rows: list[Row]) -> None:
    print(f"\n| {title} | ms | fastest peer | ms | ratio | |\n|---|--:|---|--:|--:|---|")
    for row in rows:
        figures = f"{row.ours:.4g} | {row.peer} | {row.theirs:.4g} | {row.theirs / row.ours:.2f}"
        print(f"| {row.name} | {figures} | {row.remark} |")
    ratios = [row.theirs / row.ours for row in rows]
    print(f"| geometric mean | | | | {geometric_mean(ratios) if all(ratios) else 0:.2f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(SUITE), help="problems of the suite")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1, help="recorded rows count for seed 1 only")
    parser.add_argument("--program", type=Path, help="the reticulite command; built if not given")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the generated problems between runs")
    parser.add_argument("--recorded-only", action="store_true", help="run no peer on the GPU")
    args = parser.parse_args()
    if not args.program:
        output("cargo", "build", "--release", "--manifest-path", HERE.parent / "Cargo.toml")
    program = args.program or HERE.parent.parent / "target/release/reticulite"
    with tempfile.TemporaryDirectory() as scratch:
        size = "cpu" if args.device == "cpu" else "gpu"
        folder = Path(args.keep or scratch, f"{size}-{args.seed}")
        if missing := [name for name in args.names if not (folder / f"{name}.petsc").exists()]:
            output(
                sys.executable, "-B", HERE / "suite.py", folder, "--size", size, "--seed", args.seed, *missing
            )
        if args.device == "cuda" and not args.recorded_only:
            flags = ["-O3", "-arch=native", "-Xcompiler", "-fopenmp", "-lcusparse", "-lcublas"]
            output("nvcc", HERE / "cusparse_peer.cu", *flags, "-o", folder / "cusparse_peer")
        bench = Bench(program, folder, args.device, args.cores, args.recorded_only, args.seed)
        tables: dict[str, list[Row]] = {}
        for name in args.names:
            print(f"timing {name}", file=sys.stderr)
            for title, row in bench.rows(name):
                tables.setdefault(title, []).append(row)
    for title, rows in tables.items():
        print_table(title, rows)
    if args.device == "cuda":
        print("\n* recorded on an H100, in gpu_peers.csv")


if __name__ == "__main__":
    main()
