"""Text columns with nearly as many values as rows, which a fit leaves out."""

import sys
import warnings
from traceback import walk_stack

import numpy as np

from gputree.data.columns import Column

ID_MIN_VALUES = 50
ID_MIN_SHARE = 0.9


def warn_if_id(name: str, column: Column, rows: np.ndarray | None) -> bool:
    if column.declared or len(column.levels) <= ID_MIN_VALUES:
        return False
    n_distinct = len(column.present_levels(rows))
    n_known = np.count_nonzero((column.values if rows is None else column.values[rows]) >= 0)
    if found := is_id(n_distinct, int(n_known)):
        warn_of_id(name, n_distinct, int(n_known))
    return found


def is_id(n_distinct: int, n_known: int) -> bool:
    return n_distinct > max(ID_MIN_VALUES, ID_MIN_SHARE * n_known)


def warn_of_id(name: str, n_distinct: int, n_known: int) -> None:
    warnings.warn(
        f"Column {name!r} looks like an ID ({n_distinct:,} different values in {n_known:,} rows) "
        "and is left out. Name it in categorical_features to keep it.",
        UserWarning,
        stacklevel=_levels_to_caller(),
    )


def _levels_to_caller() -> int:
    """The `stacklevel` at which a warning points at the user's own line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    return next(level for level, name in enumerate(modules) if not name.startswith("gputree."))
