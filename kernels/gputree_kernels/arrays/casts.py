"""A cast that keeps every value, in CuPy as in NumPy."""

from typing import Any

Array = Any


def as_float64(xp: Any, column: Array) -> Array:
    values = column.astype(xp.float64)
    if column.dtype == xp.float32 and xp.__name__ == "cupy":  # its casts flush subnormals
        bits = column.copy().view(xp.int32)
        size = bits & 0x7FFFFFFF
        subnormal = xp.where(bits < 0, -size, size) * 2.0**-149
        values = xp.where(size < 2**23, subnormal, values)
    return values
