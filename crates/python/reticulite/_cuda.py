"""NVIDIA's run-time libraries, as pip installs them."""

from importlib.util import find_spec
from pathlib import Path

from . import _native

# CUDA 13's wheels share the first folder, and CUDA 12's have one each.
FOLDERS = ("cu13", "cuda_nvrtc", "nvjitlink", "cusparse", "cublas", "cusolver")


def find_nvidia_wheels() -> None:
    """Says where they would be. Nothing is loaded until a GPU is used."""
    spec = find_spec("nvidia")
    roots = (spec and spec.submodule_search_locations) or []
    _native.add_library_folders([Path(root, folder, "lib") for folder in FOLDERS for root in roots])


def nvrtc_version() -> tuple[int, int] | None:
    """The version of the CUDA compiler library that a GPU solve uses, or None if none is found."""
    return _native.nvrtc_version()
