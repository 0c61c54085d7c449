"""Values as integers in the same order, so that a range of them can be halved."""

import numpy as np

from ..primitives import from_bits, to_bits
from .compiler import device

GAP_KEY = 2**63 - 1
INFINITY_KEY = int(np.float64(np.inf).view(np.int64))


@device
def key_of(value: float) -> int:
    """Both zeros are 0, and gaps come last."""
    size = to_bits(value) & GAP_KEY
    return GAP_KEY if size > INFINITY_KEY else -size if value < 0 else size


@device
def value_of(key: int) -> float:
    return -from_bits(-key) if key < 0 else from_bits(key)
