"""Reading many values of one column."""

from ..columns import BYTE, FLOAT32, FLOAT64, INT64
from ..pointers import Pointer, read_number
from ..primitives import formula
from .compiler import routine


@formula
def read_spaced(
    columns: Pointer, column: int, rows: Pointer, count: int, values: Pointer, spacing: int
) -> None:
    address, stride, kind = columns[3 * column], columns[3 * column + 1], columns[3 * column + 2]
    if kind == FLOAT32:
        for i in range(count):
            values[i * spacing] = read_number(address + rows[i] * stride, FLOAT32)
    elif kind == FLOAT64:
        for i in range(count):
            values[i * spacing] = read_number(address + rows[i] * stride, FLOAT64)
    elif kind == BYTE:
        for i in range(count):
            values[i * spacing] = read_number(address + rows[i] * stride, BYTE)
    elif kind == INT64:
        for i in range(count):
            values[i * spacing] = read_number(address + rows[i] * stride, INT64)
    else:
        for i in range(count):
            values[i * spacing] = read_number(address + rows[i] * stride, kind)


@routine
def read_values(columns: Pointer, column: int, rows: Pointer, count: int, values: Pointer) -> None:
    read_spaced(columns, column, rows, count, values, 1)
