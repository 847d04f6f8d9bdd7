#!/usr/bin/env python3
"""Time solves on MPI ranks of one thread each, with a --program that was built with the feature mpi.

The peer is PETSc on as many ranks. With --scaling there is none, and the ranks double up to --cores.
"""

import json
from collections.abc import Iterator
from typing import Any

from harness import Bench, Row, common_flags, compare, output
from peers import accepted, petsc_rows, total_ms
from suite import methods

JACOBI_CG = ["--solver", "cg", "--precond", "jacobi"]
MULTIGRID = ["--precond", "amg"]
STRONG_SIDE, WEAK_SIDE = 200, 80


def on_ranks(args: Any, count: int, *words: object) -> Any:
    flags = ["--device", args.device, "--threads", 1, "--repeat", args.repeat, "--json"]
    return json.loads(output(*args.mpirun.split(), "-n", count, args.program, "solve", *words, *flags)[0])


def rows(bench: Bench, name: str) -> Iterator[tuple[str, Row]]:
    if name == "helmholtz":
        return
    kinds = ["jacobi"] * ("cg" in methods(name)) + ["gamg", "boomeramg", "boomeramg-aggressive"]
    lines = petsc_rows(bench, name, *kinds)
    for title, flags, pattern in (("Jacobi-CG", JACOBI_CG, "jacobi"), ("multigrid", MULTIGRID, ".*amg.*")):
        if rivals := accepted(bench, name, lines, pattern):
            run, peer = (
                on_ranks(bench.args, bench.args.cores, bench.path(name), *flags),
                min(rivals, key=total_ms),
            )
            yield (
                title,
                Row(
                    name,
                    total_ms(run),
                    peer["preconditioner"],
                    total_ms(peer),
                    f"{run['iterations']} iterations",
                ),
            )


def scale(args: Any) -> None:
    print("| | ranks | side | iterations | set-up ms | solve ms | messages | kB | collectives |")
    for title, flags in (("Jacobi-CG", JACOBI_CG), ("multigrid", MULTIGRID)):
        for kind in ("strong", "weak"):
            for count in (1 << power for power in range(args.cores.bit_length())):
                side = STRONG_SIDE if kind == "strong" else round(WEAK_SIDE * count ** (1 / 3))
                run = on_ranks(args, count, "LAPLACE3D", side, *flags)
                each = [
                    run["traffic"][key] / run["iterations"] for key in ("messages", "bytes", "collectives")
                ]
                figures = f"{run['iterations']} | {run['setup_ms']:.0f} | {run['solve_ms']:.0f}"
                traffic = f"{each[0]:.1f} | {each[1] / 1e3:.0f} | {each[2]:.1f}"
                print(f"| {title}, {kind} | {count} | {side} | {figures} | {traffic} |", flush=True)


if __name__ == "__main__":
    parser = common_flags(__doc__)
    parser.add_argument(
        "--mpirun", default="mpirun", help="the launcher of the program's MPI, with its flags"
    )
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--scaling", action="store_true")
    arguments = parser.parse_args()
    if not arguments.program:
        parser.error("--program is needed")
    scale(arguments) if arguments.scaling else compare(arguments, rows)
