"""The start of every two-way splitter: trees' samples laid end to end, and their roots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree_kernels import layout as at
from gputree_kernels.rules import start_node

from ..data.table import Array
from .protocol import Sample


def join_samples(xp: Any, samples: Sequence[Sample]) -> tuple[Array, Array | None]:
    """New arrays of rows and weights, for the splitter to reorder."""
    rows = xp.concatenate([sample.rows for sample in samples])
    if samples[0].weights is None:
        return rows, None
    return rows, xp.concatenate([sample.weights for sample in samples])


def unmeasured_roots(samples: Sequence[Sample], rules: np.ndarray) -> np.ndarray:
    counts = np.array([len(sample.rows) for sample in samples])
    roots = np.zeros((len(samples), at.node_width(int(rules[at.N_CLASSES]))))
    seeds = np.array([sample.seed for sample in samples])
    start_node(roots.T, np.cumsum(counts) - counts, counts, 0, seeds)
    return roots
