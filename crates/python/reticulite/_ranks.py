"""Calls that all the ranks of an mpi4py communicator make together."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import _native
from ._result import NotConverged

P = ParamSpec("P")
R = TypeVar("R")


def ranks_of(comm: Any) -> _native.Ranks | None:
    if comm is not None and not hasattr(comm, "py2f"):
        raise TypeError(f"comm is a {type(comm).__name__}, not a communicator of mpi4py")
    return None if comm is None else _native.Ranks(comm.py2f())


def collective(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """If the method raises on one of the object's ranks, it raises on all."""

    @wraps(method)
    def together(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        ranks = self._ranks
        if ranks is None:
            return method(self, *arguments, **keywords)
        ranks.begin()
        try:
            result = method(self, *arguments, **keywords)
        except NotConverged:
            ranks.check(None)
            raise
        except BaseException as error:
            # This rank keeps its own exception.
            with suppress(Exception):
                ranks.check(f"{type(error).__name__}: {error}")
            raise
        ranks.check(None)
        return result

    return together
