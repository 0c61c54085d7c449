"""Reading many values of one column."""

from ..columns import FLOAT32, FLOAT64
from ..pointers import Pointer, read_number
from .compiler import routine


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
