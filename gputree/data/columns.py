"""One column from any library, read into NumPy arrays with its type."""

import datetime
import decimal
from dataclasses import dataclass, replace
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from gputree.data.device import as_cupy, is_on_device

TEMPORAL_KINDS = ("date", "timestamp", "duration")
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class ColumnTypeError(TypeError, ValueError):
    """A column holds values of a type that cannot be used there."""


@dataclass(frozen=True)
class Column:
    """A column before encoding. `kind` is as in `Feature`, or "null" if it has no type."""

    kind: str
    values: np.ndarray  # numbers, int64 ticks of `unit`, or positions in `levels` (-1 for a gap)
    gaps: np.ndarray | None = None  # a mask, where `values` has no way to show a gap
    levels: Any = ()  # a list, or an Arrow array of text, which is cheaper until it is needed
    declared: bool = False  # whether `levels` is the list of a categorical dtype
    unit: str | None = None
    time_zone: str | None = None

    def missing(self) -> np.ndarray:
        if self.gaps is not None:
            return self.gaps
        return self.values < 0 if self.kind == "category" else np.isnan(self.values)

    def level_list(self) -> list:
        return self.levels if isinstance(self.levels, list) else self.levels.to_pylist()

    def without_unused_levels(self) -> "Column":
        used, positions = np.unique(self.values, return_inverse=True)
        if used[0] < 0:
            used, positions = used[1:], positions - 1
        if isinstance(self.levels, list):
            return Column("category", positions, levels=[self.levels[i] for i in used])
        return Column("category", positions, levels=self.levels.take(used))

    def present_levels(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The positions in `levels` of the values that occur in `rows`."""
        if rows is None and not self.declared:
            return np.arange(len(self.levels))
        present = np.zeros(len(self.levels) + 1, bool)
        present[self.values if rows is None else self.values[rows]] = True
        return np.flatnonzero(present[:-1])

    def as_category(self) -> "Column":
        if self.kind == "category":
            return self
        known = ~self.missing()
        distinct, inverse = np.unique(self.values[known], return_inverse=True)
        positions = np.full(len(known), -1)
        positions[known] = inverse
        if self.kind in TEMPORAL_KINDS:
            return Column("category", positions, levels=self._spell(distinct))
        if distinct.dtype.kind == "f":
            distinct = distinct + 0.0  # -0.0 is 0.0
        return Column("category", positions, levels=distinct.tolist())

    def _spell(self, ticks: np.ndarray) -> list[str]:
        """Times as text that does not depend on their unit."""
        if self.kind == "duration":
            assert self.unit is not None
            spans = (divmod(tick * NANOSECONDS[self.unit], 1000) for tick in ticks.tolist())
            return [
                str(datetime.timedelta(microseconds=whole)) + (f" +{rest}ns" if rest else "")
                for whole, rest in spans
            ]
        return np.datetime_as_string(ticks.astype(f"M8[{self.unit}]"), unit="auto").tolist()


def read_column(raw: Any, label: str) -> Column:
    """Read a 1-D array, list or series. `label` names it in errors."""
    if isinstance(raw, np.ndarray):
        return _from_numpy(raw, label)
    if isinstance(raw, list | tuple):
        return _from_objects(raw, label)
    if hasattr(raw, "iloc") and not hasattr(raw, "to_arrow"):
        return _from_pandas(raw, label)
    if hasattr(raw, "to_arrow"):
        if str(raw.dtype) in ("Int128", "UInt128", "Object"):  # Polars types that Arrow lacks
            return _from_objects(raw.to_list(), label)
        return _from_arrow(raw.to_arrow(), label)
    if hasattr(raw, "null_count"):
        return _from_arrow(raw, label)
    return _from_numpy(as_cupy(raw).get() if is_on_device(raw) else np.asarray(raw), label)


def native_numbers(array: Any) -> Any:
    """The same numbers in a form that kernels read, copied only if they are not in one."""
    if array.dtype.kind == "f" and array.dtype.itemsize == 2:
        return array.astype(np.float32)
    if isinstance(array, np.ndarray) and not (array.dtype.isnative and array.flags.aligned):
        return array.astype(array.dtype.newbyteorder("="))
    return array


def merged_error(label: str) -> ValueError:
    return ValueError(
        f"{label} has different values that float64 cannot tell apart, even after a shift. "
        "Round it to a coarser unit, or make it categorical."
    )


def _from_numpy(array: np.ndarray, label: str) -> Column:
    kind = array.dtype.kind
    if isinstance(array, np.ma.MaskedArray):
        return _from_masked(array, label)
    if kind == "f" and array.dtype.itemsize > 8:
        narrow = array.astype(np.float64)
        if len(np.unique(narrow)) < len(np.unique(array)):
            raise merged_error(label)
        return Column("number", narrow)
    if kind in "biuf":
        return Column("boolean" if kind == "b" else "number", native_numbers(array))
    if kind in "Mm":
        return _from_times(native_numbers(array), label)
    if kind == "c":
        raise ColumnTypeError(f"Complex data not supported: {label} must hold real numbers.")
    return _from_objects(array if kind == "O" else array.tolist(), label)


def _from_masked(array: np.ma.MaskedArray, label: str) -> Column:
    column = _from_numpy(np.asarray(array), label)
    gaps = np.ma.getmaskarray(array) | column.missing()
    if column.kind == "category":
        return _from_objects(array.tolist(), label)
    return replace(column, gaps=gaps)


def _from_times(array: np.ndarray, label: str) -> Column:
    unit, _ = np.datetime_data(array.dtype)
    is_span = array.dtype.kind == "m"
    if unit in ("ps", "fs", "as") or (is_span and unit in ("Y", "M")):
        raise ColumnTypeError(f"{label} has dtype {array.dtype}. Convert it to seconds or numbers.")
    if unit in ("Y", "M", "W", "D") and not is_span:
        unit = "D"
    elif unit not in ("ms", "us", "ns"):
        unit = "s"
    array = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False)
    gaps = np.isnat(array)
    kind = "duration" if is_span else "date" if unit == "D" else "timestamp"
    return Column(kind, array.view(np.int64), gaps if gaps.any() else None, unit=unit)


def _from_pandas(series: Any, label: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) or hasattr(dtype, "fill_value"):
        return _from_numpy(series.to_numpy(), label)
    if dtype.name.startswith(("period", "interval")):
        series = series.astype("category")
    import pyarrow as pa

    if series.dtype.name != "category":
        return _from_arrow(pa.array(series.array, from_pandas=True), label)
    categories = series.dtype.categories
    if categories.inferred_type == "string":
        levels = pa.array(categories.array)
    else:
        levels = _plain_levels(categories.tolist(), label)
    return Column("category", series.array.codes, levels=levels, declared=True)


def _plain_levels(levels: list, label: str) -> list:
    """Declared categories as text or numbers. Others, such as intervals, go by their text."""
    levels = [v.item() if isinstance(v, np.number | np.bool_) else v for v in levels]
    levels = [v if isinstance(v, str | int | float) else str(v) for v in levels]
    if len({isinstance(level, str) for level in levels}) > 1:
        raise _mixed_error(set(map(type, levels)), label)
    return levels


def _from_arrow(array: Any, label: str) -> Column:
    import pyarrow as pa
    from pyarrow import types

    dtype = array.type
    if types.is_dictionary(dtype):
        return _from_dictionary(array, label)
    if types.is_null(dtype):
        return Column("null", np.full(len(array), np.nan, np.float32))
    if types.is_string(dtype) or types.is_large_string(dtype):
        encoded = _one_chunk(array.dictionary_encode())
        return Column("category", _positions(encoded), levels=encoded.dictionary)
    if types.is_string_view(dtype) or "binary" in str(dtype).partition("<")[0]:
        return _from_arrow(_cast(array, pa.large_string(), label), label)
    if types.is_decimal(dtype):
        return _from_decimals(array, label)
    if types.is_time(dtype):
        ticks = array.cast(pa.int32() if types.is_time32(dtype) else pa.int64()).cast(pa.int64())
        return _from_arrow(ticks.cast(pa.duration(dtype.unit)), label)
    if types.is_integer(dtype) or types.is_boolean(dtype):
        gaps = np.asarray(array.is_null()) if array.null_count else None
        filled = array if gaps is None else array.fill_null(pa.scalar(0).cast(dtype))
        return replace(_from_numpy(np.asarray(filled), label), gaps=gaps)
    if types.is_date(dtype):
        return _from_times(np.asarray(array).astype("M8[D]"), label)
    if types.is_floating(dtype) or types.is_timestamp(dtype) or types.is_duration(dtype):
        return replace(_from_numpy(np.asarray(array), label), time_zone=getattr(dtype, "tz", None))
    raise _unsupported_error(str(dtype), label)


def _one_chunk(array: Any) -> Any:
    return array.combine_chunks() if hasattr(array, "chunks") else array


def _positions(encoded: Any) -> np.ndarray:
    indices = encoded.indices
    return np.asarray(indices.cast("int32").fill_null(-1) if indices.null_count else indices)


def _cast(array: Any, dtype: Any, label: str) -> Any:
    try:
        return array.cast(dtype)
    except (ValueError, NotImplementedError) as error:
        raise _unsupported_error(str(array.type), label) from error


def _from_dictionary(array: Any, label: str) -> Column:
    array = _one_chunk(array)
    positions = _positions(array)
    if "string" in str(array.dictionary.type) and not array.dictionary.null_count:
        levels = array.dictionary.cast("large_string")
        return Column("category", positions, levels=levels, declared=True)
    levels = array.dictionary.to_pylist()
    known = np.array([level is not None and level == level for level in levels], bool)
    if not known.all():
        positions = np.append(np.where(known, known.cumsum() - 1, -1), -1)[positions]
        levels = [level for level, keep in zip(levels, known, strict=True) if keep]
    return Column("category", positions, levels=_plain_levels(levels, label), declared=True)


def _from_decimals(array: Any, label: str) -> Column:
    # Going through text rounds correctly, which Arrow's direct cast does not.
    floats = array.cast("string").cast("float64")
    if array.type.precision > 15 and len(floats.unique()) < len(array.unique()):
        if array.type.scale:
            raise merged_error(label)
        return _from_objects([v if v is None else int(v) for v in array.to_pylist()], label)
    return _from_arrow(floats, label)


def _from_objects(values: Any, label: str) -> Column:
    if type(values[0]) is str and (column := _from_text(values, label)):
        return column
    types = set(map(type, values))
    if types == {float}:
        return Column("number", np.array(values, np.float64))
    if types - {NoneType} in ({np.datetime64}, {np.timedelta64}):
        dtype = np.array([value for value in values if value is not None]).dtype
        return _from_times(np.array(list(values), dtype), label)
    import pyarrow as pa

    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return _from_mixed_numbers(values, types, label)
    if pa.types.is_temporal(array.type):
        array = _checked_times(array, values, types, label)
    return _from_arrow(array, label)


def _from_text(values: Any, label: str) -> Column | None:
    """Python strings and gaps in one pass, or None if there is anything else among them."""
    if len(values) == 1:  # spares a one-row prediction the trip through Arrow
        return Column("category", np.zeros(1, np.int8), levels=[values[0]])
    import pyarrow as pa

    try:
        return _from_arrow(pa.array(values, pa.string(), from_pandas=True), label)
    except (TypeError, ValueError):
        return None


def _checked_times(array: Any, values: Any, types: set[type], label: str) -> Any:
    """Arrow would take numbers for ticks and naive times for UTC, and drop hours or nanoseconds."""
    import pyarrow as pa

    known = np.fromiter(values, object)[np.asarray(array.is_valid())]
    refused = (int, float, datetime.datetime) if pa.types.is_date(array.type) else (int, float)
    if any(issubclass(t, refused) for t in set(map(type, known))):
        raise _mixed_error(types, label)
    if pa.types.is_duration(array.type) and any(getattr(v, "nanoseconds", 0) for v in known):
        return pa.array(values, pa.duration("ns"), from_pandas=True)
    if not pa.types.is_timestamp(array.type):
        return array
    if len({getattr(value, "tzinfo", None) is None for value in known}) > 1:
        raise ColumnTypeError(f"{label} has times with and without a zone. Give all of them one.")
    if any(getattr(value, "nanosecond", 0) for value in known):
        return pa.array(values, pa.timestamp("ns", array.type.tz), from_pandas=True)
    return array


def _from_mixed_numbers(values: Any, types: set[type], label: str) -> Column:
    """What Arrow refuses: several types of number in one column, and very large integers."""
    number_types = (Real, decimal.Decimal, np.bool_)
    gap_types = {t for t in types if t.__name__ in ("NoneType", "NAType")}
    if not all(issubclass(t, number_types) for t in types - gap_types):
        raise _mixed_error(types - gap_types, label)
    gaps = np.array([type(value) in gap_types or value != value for value in values])
    known = np.where(gaps, 0, np.fromiter(values, object))
    try:
        floats = known.astype(np.float64)
    except OverflowError:
        raise merged_error(label) from None
    if np.all(floats == np.floor(floats)) and floats.min() >= -(2**63) and floats.max() <= 2**64:
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= known.min() and known.max() <= np.iinfo(dtype).max:
                return Column("number", known.astype(dtype), gaps if gaps.any() else None)
    if len(np.unique(floats)) < len(set(known)):
        raise merged_error(label)
    return Column("number", np.where(gaps, np.nan, floats))


def _mixed_error(types: set[type], label: str) -> ColumnTypeError:
    names = ", ".join(sorted(t.__name__ for t in types))
    return _unsupported_error(names if len(types) == 1 else f"mixed ({names})", label)


def _unsupported_error(type_name: str, label: str) -> ColumnTypeError:
    return ColumnTypeError(
        f"{label} holds values of type {type_name}. Each column of the argument must be all "
        "strings, all numbers, all booleans or all dates: convert it to one of these, split "
        "nested values into columns, or drop it."
    )
