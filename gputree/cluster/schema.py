"""The schema of a partitioned table: the same as that of the whole table in one place.

Each partition shrinks a column to the few rows that decide its feature, and `learn_feature` is
shown those of all partitions.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import NANOSECONDS, Column, ColumnTypeError, read_column
from ..data.features import Feature, fits_float64, learn_feature, type_name
from ..data.ids import is_id
from ..data.schema import choose_columns
from ..data.sources import EXACT_INTEGERS, read_source


class Digest(NamedTuple):
    column: Column  # with no gaps: the distinct values of a category, or the extremes of integers
    n_known: int


class Digests(NamedTuple):
    names: list[str]
    named: bool
    chosen: set[int]  # by `categorical_features`
    columns: list[Digest]


class Learned(NamedTuple):
    features: list[Feature | None]  # None where the choice of an offset takes every value
    ids: list[tuple[str, int, int]]  # the arguments of `warn_of_id`
    names: list[str]
    named: bool


def digest_table(X: Any, categorical_features: Any, rows: np.ndarray | None) -> Digests:
    source = read_source(X)
    names = source.labels
    chosen = choose_columns(categorical_features, names)
    columns = [
        _digest(read_column(raw, f"Column {name!r}"), rows, number in chosen)
        for number, (name, raw) in enumerate(zip(names, source.columns, strict=True))
    ]
    return Digests(names, source.named, chosen, columns)


def known_values(X: Any, position: int, rows: np.ndarray | None) -> Digest:
    column = read_column(read_source(X).columns[position], f"Column {position}")
    values = _known(column, rows)
    return Digest(replace(column, values=values, gaps=None), len(values))


def _known(column: Column, rows: np.ndarray | None) -> np.ndarray:
    if column.kind != "category" and column.gaps is None and column.values.dtype.kind != "f":
        return column.values if rows is None else column.values[rows]
    return column.values[~column.missing() if rows is None else rows & ~column.missing()]


def _digest(column: Column, rows: np.ndarray | None, is_chosen: bool) -> Digest:
    if column.values.dtype.kind == "f" and not is_chosen:
        return Digest(replace(column, values=np.empty(0, column.values.dtype), gaps=None), 0)
    known = _known(column, rows)
    if column.kind == "category":
        values, levels = np.flatnonzero(np.bincount(known)), column.level_list()
        return Digest(replace(column, values=values, levels=levels), len(known))
    if is_chosen or len(known) == 0:
        values = np.unique(known)
    else:
        values = np.array([known.min(), known.max()])
    return Digest(replace(column, values=values, gaps=None), len(known))


def learn_features(tables: list[Digests], *, declared: bool, keep_ids: bool) -> Learned:
    names, named, chosen, _ = tables[0]
    for table in tables:
        if table.names != names:
            raise ValueError(
                f"The partitions of X have different columns: {names} and {table.names}."
            )
    learned = Learned([], [], names, named)
    for number, name in enumerate(names):
        column, n_known = join(name, [table.columns[number] for table in tables])
        n_distinct, is_chosen = len(column.values), number in chosen
        may_be_id = column.kind == "category" and not (is_chosen or keep_ids or column.declared)
        if may_be_id and is_id(n_distinct, n_known):
            learned.ids.append((name, n_distinct, n_known))
            learned.features.append(Feature(name, "ignored"))
        elif not is_chosen and _is_too_wide(column.values):
            learned.features.append(None)
        else:
            learned.features.append(feature_of(name, column, is_chosen, declared))
    return learned


def feature_of(name: str, column: Column, is_chosen: bool, declared: bool) -> Feature:
    if column.kind == "category":  # a gap is added, because no column may be empty
        column = replace(column, values=np.append(column.values, -1))
    else:
        values = np.append(column.values, np.zeros(1, column.values.dtype))
        column = replace(column, values=values, gaps=np.arange(len(values)) == len(values) - 1)
    rows = np.ones(len(column.values), bool)
    return learn_feature(
        name, column, categorical=is_chosen, rows=rows, declared=declared, keep_ids=True
    )[0]


def _is_too_wide(values: np.ndarray) -> bool:
    if len(values) == 0 or fits_float64(values):
        return False
    return int(values.max()) - int(values.min()) > EXACT_INTEGERS


def join(name: str, digests: list[Digest]) -> Digest:
    """One column from its partitions, of which some may have no value and so no type."""
    n_known = sum(digest.n_known for digest in digests)
    columns = [digest.column for digest in digests]
    columns = [each for each in columns if each.kind != "null"] or columns
    if len(types := {type_name(each) for each in columns} - {None}) > 1:
        raise ColumnTypeError(
            f"Column {name!r} holds {' in some partitions, and '.join(sorted(map(str, types)))} in "
            "others. Convert it to one type."
        )
    if any(each.kind == "category" for each in columns):
        return Digest(_join_categories([each.as_category() for each in columns]), n_known)
    finest = min(columns, key=lambda each: NANOSECONDS.get(each.unit or "", each.kind != "number"))
    parts = [
        each.values * (NANOSECONDS[each.unit] // NANOSECONDS[finest.unit])
        if each.unit and finest.unit
        else each.values
        for each in columns
    ]
    return Digest(replace(finest, values=np.concatenate(parts)), n_known)


def _join_categories(columns: list[Column]) -> Column:
    levels = list(dict.fromkeys(level for each in columns for level in each.levels))
    places = {level: place for place, level in enumerate(levels)}
    present = [places[each.levels[i]] for each in columns for i in each.values.tolist()]
    declared = all(each.declared for each in columns)
    return Column("category", np.unique(np.array(present, int)), levels=levels, declared=declared)
