"""Dense LU and Hermitian eigenproblems, with the arguments of `scipy.linalg`.

The arrays are NumPy's, CuPy's or PyTorch's. They are never changed, and results are where the first one is.
`device` and `threads` are as for `reticulite.solve`. A matrix that is singular, not positive definite or
not finite raises `numpy.linalg.LinAlgError`.
"""

import operator
from typing import Any

import numpy as np

from . import _native, _options
from ._arrays import NUMPY, Array, DType, Lent, Library, element_type, find

__all__ = ["eigh", "lu_factor", "lu_solve"]


class _Matrix:
    """An argument that is a matrix."""

    def __init__(self, name: str, array: object) -> None:
        self.name = name
        self.library, self.array = find(name, array)
        if self.array.ndim != 2:
            raise ValueError(f"{name} has {self.array.ndim} dimensions, not 2")
        self.rows, self.cols = map(int, self.array.shape)
        self.dtype = element_type(name, self.library.dtype(self.array))

    def lend(self, library: Library, dtype: DType, *, copy: bool = True) -> tuple[Lent, int, int]:
        """Makes `array` the matrix by columns in that library, and a copy if it will be written."""
        taken = self.library.take(self.name, self.array.T, dtype)
        columns = library.adopt(self.library, taken, dtype)
        if copy and columns is taken and self.library.span(taken)[0] == self.library.span(self.array)[0]:
            columns = library.empty_like(taken)
            _native.copy(library.lend(taken, dtype), library.lend(columns, dtype), library.stream())
        self.array = columns.T
        return library.lend(columns, dtype), self.rows, self.cols


def _placed(device: str | None, threads: int | None) -> _native.Options:
    return _options.parse({"device": device, "threads": threads}, 0)


def lu_factor(a: Any, *, device: str | None = None, threads: int | None = None) -> tuple[Array, Array]:
    """L and U in one matrix, and for each row the one that it was exchanged with, as a NumPy array."""
    lu = _Matrix("a", a)
    pivots = np.empty(min(lu.rows, lu.cols), np.int32)
    lent = lu.lend(lu.library, lu.dtype), NUMPY.lend(pivots, pivots.dtype)
    _native.dense_lu(*lent, _placed(device, threads), lu.library.stream())
    return lu.array, pivots


def lu_solve(
    lu_and_piv: tuple[Any, Any],
    b: Any,
    trans: int | str = 0,
    *,
    device: str | None = None,
    threads: int | None = None,
) -> Array:
    """Solves Ax = b, or with `trans` 1 or 2 Aᵀx = b or Aᴴx = b, for a vector or a matrix b."""
    lu, (owner, given), b = _Matrix("lu", lu_and_piv[0]), find("piv", lu_and_piv[1]), find("b", b)[1]
    x, indices = _Matrix("b", b[:, None] if b.ndim == 1 else b), np.dtype(np.int64)
    pivots = NUMPY.adopt(owner, owner.take("piv", given, indices), indices)
    dtype, names = np.result_type(lu.dtype, x.dtype), {"0": "N", "1": "T", "2": "H"}
    _native.dense_lu_solve(
        (lu.lend(lu.library, dtype, copy=False), NUMPY.lend(pivots, indices)),
        names.get(str(trans), str(trans)),
        x.lend(lu.library, dtype),
        # Sending the factors to a GPU would take longer than solving with them.
        _placed(device or ("cpu" if lu.library.gpu is None else None), threads),
        lu.library.stream(),
    )
    return x.array[:, 0] if b.ndim == 1 else x.array


def _range(index: Any, value: Any, fraction: Any) -> tuple[str, float, float]:
    if sum(given is not None for given in (index, value, fraction)) > 1:
        raise ValueError("give at most one of subset_by_index, subset_by_value and fraction")
    if index is not None:
        first, last = map(operator.index, index)
        if min(first, last + 1) < 0:
            raise ValueError(f"subset_by_index is {index}, but indices start at 0")
        return "index", first, last + 1
    if value is not None:
        low, high = value
        return "value", low, high
    low, high = (0, 1) if fraction is None else fraction if np.ndim(fraction) else (0, fraction)
    return "fraction", low, high


def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    type: int = 1,
    subset_by_index: tuple[int, int] | None = None,
    subset_by_value: tuple[float, float] | None = None,
    fraction: float | tuple[float, float] | None = None,
    version: int | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Any:
    """The eigenvalues of a Hermitian a, rising, and unless `eigvals_only` a matrix with a column for each.

    With a positive definite b, `type` 1, 2 and 3 are Ax = λBx, ABx = λx and BAx = λx. `fraction` selects the
    lowest part of the eigenvalues, or that between two fractions. `version` is 1 for one stage and 2 for two;
    the default is the faster.
    """
    given = [_Matrix("a", a)] + ([] if b is None else [_Matrix("b", b)])
    z, dtype = given[0], np.result_type(*(matrix.dtype for matrix in given))
    selection = _range(subset_by_index, subset_by_value, fraction)
    request = (not eigvals_only, bool(lower), str(type), str(version), *selection)
    matrices = z.lend(z.library, dtype), None if b is None else given[1].lend(z.library, dtype)
    values, real = np.empty(z.rows), np.finfo(dtype).dtype
    placed = _placed(device, threads)
    found = _native.dense_eigen(
        matrices, request, NUMPY.lend(values, values.dtype), placed, z.library.stream()
    )
    w = z.library.adopt(NUMPY, values[:found].astype(real), real)
    return w if eigvals_only else (w, z.array[:, :found])
