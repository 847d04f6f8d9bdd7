"""Dense LU and eigenproblems, against SciPy."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.linalg as sl
from conftest import DTYPES, needs_gpu, samples
from test_c import HERE, build, run, scratch  # noqa: F401

from reticulite import dense

DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def random(rows: int, cols: int, dtype: Any) -> Any:
    parts = np.random.default_rng(rows + cols).uniform(-1, 1, (2, rows, cols))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_close(actual: Any, expected: Any, units: float = 100) -> None:
    assert actual.dtype == expected.dtype and actual.shape == expected.shape
    limit = units * np.finfo(expected.dtype).eps * np.abs(expected).max(initial=0)
    assert np.abs(actual - expected).max(initial=0) <= limit


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("n", [1, 2, 33, 257])
def test_eigenvalues_agree_with_scipy(n: int, version: int, dtype: Any, device: str) -> None:
    # Neither is Hermitian, so the wrong triangle would show.
    a, b = random(n, n, dtype), (random(n, n, dtype).T / n + 3 * np.eye(n)).astype(dtype)
    requests: list[dict[str, Any]] = [
        {},
        {"lower": False, "subset_by_value": (-0.5, 2)},
        {"b": b, "subset_by_index": (n // 2, n - 1)},
        {"b": b, "type": 2, "lower": False},
        {"b": b, "type": 3},
    ]
    for request in requests:
        values = dense.eigh(a, eigvals_only=True, version=version, device=device, **request)
        assert_close(values, sl.eigh(a, eigvals_only=True, **request), 200)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("order", "CF")
def test_eigenvectors_and_untouched_inputs(order: Any, device: str) -> None:
    half = random(50, 50, np.complex128)
    a, b = np.array(half + half.conj().T, order=order), np.diag(np.arange(1, 51))
    before = a.copy()
    values, z = dense.eigh(a, b, fraction=0.1, device=device)
    assert z.shape == (50, 5) and np.array_equal(a, before) and b[1, 1] == 2
    assert_close(a @ z, b @ z * values)
    assert_close(z.conj().T @ b @ z, np.eye(5, dtype=complex))
    assert dense.eigh(a, subset_by_value=(100, 200), device=device)[1].shape == (50, 0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_lu_is_scipys(dtype: Any, device: str) -> None:
    for shape in [(9, 5), (5, 9), (20, 20)]:
        a = random(*shape, dtype)
        ours, theirs = dense.lu_factor(a, device=device), sl.lu_factor(a)
        assert np.array_equal(ours[1], theirs[1])
        assert_close(ours[0], theirs[0])
    for trans, b in enumerate([a[:, 0] + 1, a[:, :3] + 1, a + 1]):
        assert_close(dense.lu_solve(theirs, b, trans, device=device), sl.lu_solve(theirs, b, trans), 1000)


def test_failures_say_why() -> None:
    eye = np.eye(3)
    with pytest.raises(np.linalg.LinAlgError, match="info = 2"):
        dense.lu_factor(np.ones((3, 3)))
    with pytest.raises(np.linalg.LinAlgError, match="B is not positive definite.* order 3"):
        dense.eigh(eye, np.diag([1, 1, -1]))
    refused: list[tuple[Any, str]] = [
        (lambda: dense.eigh(np.diag([1, np.nan])), "row 1, column 1"),
        (lambda: dense.eigh(np.ones(3)), "1 dimensions"),
        (lambda: dense.eigh(np.ones((3, 2))), "not square"),
        (lambda: dense.eigh(eye, np.eye(2)), "B has 2"),
        (lambda: dense.eigh(eye, subset_by_index=(0, 3)), "there are 3"),
        (lambda: dense.eigh(eye, subset_by_index=(-1, 1)), "start at 0"),
        (lambda: dense.eigh(eye, subset_by_index=(0, 1), fraction=0.5), "at most one"),
        (lambda: dense.eigh(eye, eye, type=4), "type is '4'"),
        (lambda: dense.lu_solve((eye, [0, 1, -1]), eye), "a pivot is below 0"),
    ]
    for call, cause in refused:
        with pytest.raises(ValueError, match=cause):
            call()
    assert dense.eigh(np.empty((0, 0)))[1].shape == (0, 0)


@needs_gpu
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_gpu_arrays_stay_there(name: str) -> None:
    library, a = pytest.importorskip(name), random(70, 70, np.complex128)
    there = library.asarray(a) if name == "cupy" else library.asarray(a, device="cuda")
    values, z = dense.eigh(there, version=2)
    x = dense.lu_solve(dense.lu_factor(there), there)
    assert all(result.device == there.device for result in (values, z, x))
    assert_close(np.array(values.tolist()), sl.eigvalsh(a))
    assert_close(np.array(x.tolist()), np.eye(70, dtype=complex), 1000)


@pytest.mark.parametrize("device", DEVICES)
def test_the_c_interface(device: str) -> None:
    run(build(HERE / "dense.c"), f"--device {device}")


def test_the_manual() -> None:
    for sample in samples("dense.md", "python"):
        exec(sample, {})
    for sample in samples("dense.md", "c"):
        Path("sample.c").write_text(sample)
        assert run(build(Path("sample.c"))) == "1 3\n"
