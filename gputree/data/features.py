"""What a fit remembers about one column, and how a column becomes numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gputree.data.columns import (
    NANOSECONDS,
    TEMPORAL_KINDS,
    Column,
    ColumnTypeError,
    merged_error,
)
from gputree.data.ids import warn_if_id
from gputree.data.limits import MAX_CATEGORIES
from gputree.data.sources import EXACT_INTEGERS
from gputree.data.table import Array

FEW_LEVELS = 100  # looked up in less time than it takes to find those in use


@dataclass(frozen=True)
class Feature:
    """A column's name and type, in plain values.

    `kind` is "number", "boolean", "date", "timestamp", "duration", "category" or "ignored". A
    category is encoded as its position in `categories`, which are all text or all numbers. Other
    values are encoded as `value - offset`, where a time counts ticks of `unit` ("D", "s", "ms",
    "us" or "ns") since 1970 in UTC. An ignored column is all zeros.
    """

    name: str
    kind: str
    categories: tuple = ()
    offset: int = 0
    unit: str | None = None
    time_zone: str | None = None
    dtype: str = "float64"  # of the numbers that the fit was given

    @property
    def n_codes(self) -> int:
        return len(self.categories) + 1 if self.kind == "category" else 0

    @property
    def is_plain(self) -> bool:
        """Whether numbers are their own encoding."""
        return self.kind in ("number", "boolean") and self.offset == 0

    def encode(self, column: Column) -> np.ndarray:
        if self.kind == "ignored":
            return zeros(len(column.values))
        expected, found = self._type_name, type_name(column)
        if expected not in (found, None) and not self._can_read(column):
            if not column.missing().all():
                raise ColumnTypeError(
                    f"Column {self.name!r} held {expected} when the model was fitted, but now "
                    f"holds {found}. Convert it to the type it had."
                )
            column = Column("null", np.full(len(column.values), np.nan, np.float32))
        if self.kind == "category":
            return self._encode_categories(column.as_category())
        if column.kind == "category":  # numbers, behind a categorical dtype
            raise ColumnTypeError(
                f"Column {self.name!r} held numbers when the model was fitted, but is now "
                "categorical. Convert it to the type it had."
            )
        values = self._encode_numbers(column)
        if column.gaps is None:
            return values
        values = values.astype(np.result_type(values.dtype, np.float32))
        values[column.gaps] = np.nan
        return values

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # no caches

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {category: code for code, category in enumerate(self.categories)}

    @property
    def _type_name(self) -> str | None:
        if self.kind == "category":
            return _level_type(self.categories)
        return type_name(self)

    def _can_read(self, column: Column) -> bool:
        """Times that were made categories are kept as text, and matched by it."""
        return self.kind == "category" and self.unit is not None and column.kind in TEMPORAL_KINDS

    def _encode_categories(self, column: Column) -> np.ndarray:
        if len(column.levels) > len(column.values) + FEW_LEVELS:  # a few rows of a large dtype
            column = column.without_unused_levels()
        gap, codes = len(self.categories), self._codes
        lookup = [codes.get(level, gap + 1) for level in column.level_list()] + [gap]
        return np.array(lookup, np.min_scalar_type(gap + 1)).take(column.values)

    def _encode_numbers(self, column: Column) -> np.ndarray:
        values = column.values
        if column.unit and self.unit and column.unit != self.unit:
            return _convert_ticks(values, column.unit, self.unit, self.offset)
        if self.offset or not fits_float64(values):
            return _subtract(values, self.offset)
        return values


def learn_feature(
    name: str,
    column: Column,
    *,
    categorical: bool,
    rows: np.ndarray | None,
    declared: bool,
    keep_ids: bool,
) -> tuple[Feature, np.ndarray]:
    """Describe a column and encode it. The options are those of `learn_schema`."""
    dtype = "float64" if column.kind == "category" else column.values.dtype.name
    if column.kind == "null":
        feature = Feature(name, "ignored")
    elif categorical or column.kind == "category":
        unit, column = column.unit, column.as_category()
        if not (categorical or keep_ids) and warn_if_id(name, column, rows):
            feature = Feature(name, "ignored")
        else:
            categories = _list_categories(name, column, rows, declared)
            feature = Feature(name, "category", categories, unit=unit, dtype=dtype)
    else:
        offset = _choose_offset(name, column, rows)
        feature = Feature(name, column.kind, (), offset, column.unit, column.time_zone, dtype)
    values = feature.encode(column)
    if rows is not None and feature.kind == "category":
        np.minimum(values, len(feature.categories), out=values)
    return feature, values


def zeros(n_rows: int) -> np.ndarray:
    return np.broadcast_to(np.uint8(0), n_rows)


def fits_float64(array: Array) -> bool:
    if array.dtype.kind not in "iu" or array.dtype.itemsize < 8:
        return True
    return int(array.min()) >= -EXACT_INTEGERS and int(array.max()) <= EXACT_INTEGERS


def _level_type(levels: Any) -> str | None:
    if len(levels) == 0:
        return None
    return "numbers" if isinstance(levels[0], int | float) else "text"


def type_name(column: Column | Feature) -> str | None:
    """Columns whose types have the same name can stand for each other."""
    if isinstance(column, Column) and column.kind == "category":
        return _level_type(column.levels)
    if column.kind in ("date", "timestamp"):
        return "times with a zone" if column.time_zone else "dates or times with no zone"
    return "durations" if column.kind == "duration" else "numbers"


def _list_categories(name: str, column: Column, rows: np.ndarray | None, declared: bool) -> tuple:
    keep_all = declared and column.declared
    positions = np.arange(len(column.levels)) if keep_all else column.present_levels(rows)
    if len(positions) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(positions):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Group the rare ones, or drop the column."
        )
    levels = column.level_list()
    categories = dict.fromkeys(map(levels.__getitem__, positions.tolist()))
    return tuple(categories if keep_all else sorted(categories))


def _choose_offset(name: str, column: Column, rows: np.ndarray | None) -> int:
    """A shift after which float64 keeps the column's integers apart."""
    values = column.values
    if values.dtype.kind == "f":
        return 0
    if column.gaps is not None:
        rows = ~column.gaps if rows is None else rows & ~column.gaps
    values = values if rows is None else values[rows]
    if len(values) == 0 or fits_float64(values):
        return 0
    low, high = int(values.min()), int(values.max())
    if high - low <= EXACT_INTEGERS:
        return low
    ordered = np.sort(values)
    ordered = ordered[np.append(True, ordered[1:] != ordered[:-1])]  # repeats must not move it
    for offset in int(ordered[len(ordered) // 2]), (low + high) // 2, 0, low, high:
        if np.diff(_subtract(ordered, offset)).all():
            return offset
    raise merged_error(f"Column {name!r}")


def _subtract(values: np.ndarray, offset: int) -> np.ndarray:
    """`values - offset` in float64. Integers are rounded once at most, and cannot overflow."""
    if values.dtype.kind == "f":
        rounded = float(offset)
        return (values.astype(np.float64) - rounded) - (offset - int(rounded))
    if values.dtype.itemsize < 8:
        values = values.astype(np.int64)
    high = (values >> 32).astype(np.float64) - (offset >> 32)
    low = (values & 0xFFFFFFFF).astype(np.float64) - (offset & 0xFFFFFFFF)
    return high * 2.0**32 + low


def _convert_ticks(ticks: np.ndarray, unit: str, fitted_unit: str, offset: int) -> np.ndarray:
    size, fitted_size = NANOSECONDS[unit], NANOSECONDS[fitted_unit]
    if size < fitted_size:
        whole, rest = np.divmod(ticks, fitted_size // size)
        return _subtract(whole, offset) + rest / (fitted_size // size)
    whole_offset, rest_offset = divmod(offset, size // fitted_size)
    return _subtract(ticks, whole_offset) * (size // fitted_size) - rest_offset
