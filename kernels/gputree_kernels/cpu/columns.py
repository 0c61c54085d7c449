"""Reading the input where it lies, in any dtype and with any strides."""

import numpy as np

from ..primitives import formula
from .compiler import routine
from .pointers import Pointer, address_of, kind_of, read_number

FLOAT32, FLOAT64 = kind_of(np.dtype("f4")), kind_of(np.dtype("f8"))


def describe_columns(data: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """(n_columns, 3): each column's address, stride and kind."""
    if isinstance(data, list):
        return np.array([(address_of(c), c.strides[0], kind_of(c.dtype)) for c in data], np.int64)
    columns = np.empty((data.shape[1], 3), np.int64)
    columns[:] = address_of(data), data.strides[0], kind_of(data.dtype)
    columns[:, 0] += np.arange(len(columns)) * data.strides[1]
    return columns


@formula
def read_value(columns: Pointer, column: int, row: int) -> float:
    address = columns[3 * column] + row * columns[3 * column + 1]
    return read_number(address, columns[3 * column + 2])


@routine
def read_values(columns: Pointer, column: int, rows: Pointer, count: int, values: Pointer) -> None:
    address, stride, kind = columns[3 * column], columns[3 * column + 1], columns[3 * column + 2]
    if kind == FLOAT32:
        for i in range(count):
            values[i] = read_number(address + rows[i] * stride, FLOAT32)
    elif kind == FLOAT64:
        for i in range(count):
            values[i] = read_number(address + rows[i] * stride, FLOAT64)
    else:
        for i in range(count):
            values[i] = read_number(address + rows[i] * stride, kind)
