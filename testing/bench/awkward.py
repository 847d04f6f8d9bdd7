"""Matrices that nothing was tuned on, at about any size. All but `drift` are symmetric and definite."""

from collections.abc import Callable

import scipy.sparse as sp
from numpy.random import Generator
from suite import diffusion, finite_volumes, lognormal_field


def cube(rows: int) -> tuple[int, ...]:
    side = round(rows ** (1 / 3))
    return side, side, round(rows / side**2)


def anisotropic(rows: int, rng: Generator) -> sp.csr_matrix:
    """A plane that conducts a thousand times better across the numbering than along it."""
    side = round(rows**0.5)
    line, same = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side)), sp.identity(side)
    scale = sp.diags(rng.uniform(0.9, 1.1, side))
    return sp.csr_matrix(sp.kron(line, scale) + 1e-3 * sp.kron(same, line))


def shuffled(rows: int, rng: Generator) -> sp.csr_matrix:
    a = diffusion(cube(rows), rng)
    order = rng.permutation(a.shape[0])
    return a[order][:, order].sorted_indices()


def arrow(rows: int, rng: Generator) -> sp.csr_matrix:
    """A grid whose every node is also tied to one more."""
    grid = diffusion(cube(rows), rng)
    ties = sp.csr_matrix(rng.uniform(0, 1e-3, (1, grid.shape[0])))
    return sp.bmat([[ties.sum() * sp.identity(1), -ties], [-ties.T, grid + sp.diags(ties.data)]], "csr")


def drift(rows: int, rng: Generator) -> sp.csr_matrix:
    shape = cube(rows)
    return finite_volumes(lognormal_field(shape, rng), [3 * lognormal_field(shape, rng) - 4 for _ in shape])


AWKWARD: dict[str, Callable[[int, Generator], sp.csr_matrix]] = {
    make.__name__: make for make in (anisotropic, shuffled, arrow, drift)
}
