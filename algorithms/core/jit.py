"""Compile kernels once, and keep them in a private cache that is keyed by their sources.

Numba's own cache looks only at the file of the function, so it misses an edit to a callee, and it
needs a writable folder beside the source. Ours hashes the module together with all that it imports
from this package.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (algorithms[\w.]*) import", re.MULTILINE)

# Reordering sums and fusing multiply-adds gives vector code; the other fast-math flags would make
# `isnan` false and break infinities.
_VECTOR_MATH = {"reassoc", "contract"}


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None when that place cannot be written."""
    folder = Path(os.environ.get("TENFOLD_CACHE") or platformdirs.user_cache_dir("tenfold"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


@cache
def _source(module: str) -> bytes:
    path = _ROOT.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


@cache
def source_key(module: str) -> str:
    """A hash of all that decides what the kernels of `module` compile to."""
    modules = [module]
    for name in modules:
        modules += sorted({found.decode() for found in _IMPORT.findall(_source(name))} - {*modules})
    options = f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(options + b"".join(map(_source, modules))).hexdigest()[:16]


class Locator:
    """Tells Numba where a kernel's compiled code lives (its cache locator protocol)."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return f"{cache_folder()}/{self._module}-{source_key(self._module)}"

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return source_key(self._module)

    def get_disambiguator(self) -> str:
        return "0"


def _compile(function: Function, **options: Any) -> Function:
    options["_nrt"] = not hasattr(function, "is_bare")
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    if cache_folder() and function.__module__.startswith("algorithms."):
        others = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = others
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function of arrays and scalars. It releases the GIL, and may reorder sums."""
    return _compile(function, fastmath=_VECTOR_MATH)


def exact_kernel(function: Function) -> Function:
    """A kernel whose floating-point operations run exactly as written."""
    return _compile(function, fastmath=False)


def bare(function: Function) -> Function:
    """Mark a kernel, below its decorator, as one that neither allocates nor returns an array.

    It then counts no references. Numba otherwise does so, atomically, whenever a loop passes an
    array on or takes one from a tuple, and threads that share the array fight over the count.
    """
    vars(function)["is_bare"] = True
    return function


def _only_numbers(hint: Any) -> bool:
    if get_origin(hint) is tuple:
        return all(map(_only_numbers, get_args(hint)))
    return hint is None or (isinstance(hint, type) and issubclass(hint, Number))


def inline(function: Function) -> Function:
    """A small helper that LLVM always folds into the kernels that call it.

    It is `bare` if its signature says that it returns nothing, numbers or a plain tuple of them.
    """
    return cast(
        Function,
        numba.njit(
            error_model="numpy",
            fastmath={"contract"},
            forceinline=True,
            _nrt=not _only_numbers(function.__annotations__.get("return", Any)),
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
        )(function),
    )
