"""What the grower and the estimators ask of a backend. Backends differ in scheduling only."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..data.table import Array, Table
from ..model.packed import PackedTrees

Item = TypeVar("Item")
Result = TypeVar("Result")


class Task(NamedTuple):
    """What all the trees of one fit share, on the host."""

    targets: np.ndarray  # class codes, or numbers
    rules: np.ndarray  # see `gputree_kernels.layout`
    column_orders: np.ndarray  # flat int32; a node reads its columns from `node[DRAW]` on


class Sample(NamedTuple):
    """The rows that one tree learns from, as arrays of the backend's `xp`."""

    rows: Array  # int32
    weights: Array | None  # float64 and positive, one for each of `rows`
    seed: int  # below 2**32


class Splitter(Protocol):
    """The state of trees while they grow. Nodes are the rows of an `xp` matrix."""

    def roots(self) -> Array: ...

    def split(self, nodes: Array) -> tuple[list[Array], Array]:
        """Split those of `nodes` that should be.

        Returns the records of `nodes`, in any order and any number of matrices, and their
        children. A splitter may go on below the children: what it settles joins the records, and
        the rest is returned in the children's place.
        """
        ...


class TreeSplitter(Splitter, Protocol):
    """Two-way splits, with nodes as in `gputree_kernels.layout`. Trees lie end to end."""

    def left_codes(self) -> np.ndarray:
        """The list that the records' CODES_START and CODES_COUNT refer to."""
        ...


class Dataset(Protocol):
    """A table made ready, once, for any number of trees."""

    def trees_per_batch(self) -> int: ...

    def splitter(self, samples: Sequence[Sample], *, stepwise: bool) -> TreeSplitter:
        """With `stepwise`, each call of `split` goes down exactly one level."""
        ...


class Growing(Protocol):
    """The half of a backend that grows trees. A cluster has only this half."""

    name: str

    @property
    def xp(self) -> Any:
        """numpy or cupy."""
        ...

    def to_host(self, array: Array) -> np.ndarray: ...

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call `function` on each item, at the same time where that is faster."""
        ...

    def prepare(self, table: Table, task: Task) -> Dataset: ...


class Backend(Growing, Protocol):
    def apply(self, trees: PackedTrees, table: Table) -> Array:
        """(n_rows, n_trees) int32: the leaf of each row, as a row of `trees.values`."""
        ...

    def average(self, trees: PackedTrees, table: Table) -> Array:
        """(n_rows, n_values): the leaves' values, added in the trees' order and then divided."""
        ...

    def vote(self, trees: PackedTrees, table: Table) -> Array:
        """(n_rows,): the first of the highest in each row of `average`."""
        ...
