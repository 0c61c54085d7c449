"""Fits on a Dask cluster. Nothing imports Dask, or the rest of this package, until it is met."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

NAME = "dask"  # in `backend_`


def is_dask(value: Any) -> bool:
    return type(value).__module__.startswith(("dask.", "dask_cudf."))


def opened(X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Any]:
    """`X` as it is or, for Dask collections, their `Partitions` for the time of a fit."""
    if not (is_dask(X) or is_dask(y) or is_dask(sample_weight)):
        return nullcontext(X)
    from .partitions import open_partitions

    return open_partitions(X, y, sample_weight)


class OnCluster:
    """Marks the inputs and tables whose rows are on workers."""


def not_on_cluster(what: str, cure: str) -> NotImplementedError:
    return NotImplementedError(f"{what} is not supported on a Dask cluster. {cure}")
