"""A disk cache for kernels that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def fingerprint() -> str:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def cached(jit: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    """`jit(function)`, cached under a name that changes with any source file of this package.

    Numba alone watches only the kernel's own file, and would keep running old formulas.
    """
    function.__qualname__ += f"_{fingerprint()}"
    try:
        return jit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return jit(**options)(function)
