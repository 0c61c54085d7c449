"""Send rows down a multiway tree; see `arrays.multiway_predict`."""

from ..multiway.criteria import slot_of
from ..multiway.layout import Array, Routes
from .compiler import kernel


def descend(routes: Routes, X: Array, rows: Array, nodes: Array) -> Array:
    stops = nodes.copy()
    _descend(routes, X, rows, stops)
    return stops


@kernel(_nrt=False)
def _descend(routes: Routes, X: Array, rows: Array, nodes: Array) -> None:
    for i in range(len(rows)):
        node = nodes[i]
        while node >= 0:
            nodes[i] = node
            value = X[rows[i], routes.column[node]]
            slot = slot_of(value, routes.threshold[node], routes.n_branches[node])
            node = routes.targets[routes.first_slot[node] + int(slot)]
