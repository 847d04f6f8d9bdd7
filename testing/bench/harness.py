"""What the comparison scripts share: their flags, the problems' files, and the tables of ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from suite import SUITE

HERE = Path(__file__).resolve().parent
PYTHON = [sys.executable, "-B"]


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
    args: argparse.Namespace

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.petsc"

    def ours(self, name: str, *words: object) -> list[Any]:
        flags = ["--device", self.args.device, "--threads", self.args.cores, "--json"]
        return [
            json.loads(line)
            for line in output(self.program, *words, self.path(name), *flags, statuses=(0, 1))
        ]


def print_table(title: str, rows: list[Row]) -> None:
    print(f"\n| {title} | ms | fastest peer | ms | ratio | |\n|---|--:|---|--:|--:|---|")
    for row in rows:
        figures = f"{row.ours:.4g} | {row.peer} | {row.theirs:.4g} | {row.theirs / row.ours:.2f}"
        print(f"| {row.name} | {figures} | {row.remark} |")
    ratios = [row.theirs / row.ours for row in rows]
    print(f"| geometric mean | | | | {geometric_mean(ratios) if all(ratios) else 0:.2f} | |")


def common_flags(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(SUITE), help="problems of the suite")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", type=Path, help="the reticulite command; built if not given")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the generated problems between runs")
    return parser


def compare(args: argparse.Namespace, rows: Callable[[Bench, str], Iterator[tuple[str, Row]]]) -> None:
    """Prints a table for each title that `rows` yields over the problems."""
    if not args.program:
        output("cargo", "build", "--release", "--manifest-path", HERE.parent / "Cargo.toml")
    tables: dict[str, list[Row]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        size = "cpu" if args.device == "cpu" else "gpu"
        folder = Path(args.keep or scratch, f"{size}-{args.seed}")
        bench = Bench(args.program or HERE.parent.parent / "target/release/reticulite", folder, args)
        if missing := [name for name in args.names if not bench.path(name).exists()]:
            output(*PYTHON, HERE / "suite.py", folder, "--size", size, "--seed", args.seed, *missing)
        for name in args.names:
            print(f"timing {name}", file=sys.stderr)
            for title, row in rows(bench, name):
                tables.setdefault(title, []).append(row)
    for title, table in tables.items():
        print_table(title, table)
