"""CART: one tree of two-way splits."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils._param_validation import StrOptions

from ..data.table import Array
from ..export.webpage import notebook_view
from ..growth import pruning
from ..growth.cart import Problem, grow_trees
from ..growth.progress import progress_bar
from ..growth.sampling import Sampler
from ..model.tree import Tree
from . import controls
from .base import BaseModel, on_host
from .training import read_training
from .two_way import TwoWayClassifier, TwoWayModel, TwoWayRegressor


class BaseDecisionTree(TwoWayModel):
    random_state: Any
    verbose: int
    tree_: Tree

    _parameter_constraints = {
        **BaseModel._parameter_constraints,
        **controls.CONSTRAINTS,
        "splitter": [StrOptions({"best"})],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. `X` is an array or a table, on the host or on a GPU."""
        controls.check_parameters(self)
        training = read_training(self, X, y, sample_weight, getattr(self, "class_weight", None))
        table = training.table
        sampler = Sampler.of(table.n_rows, training.weights)
        limits = controls.read_controls(self, sampler.n_rows, table.n_columns)
        problem = Problem(table, training.targets, training.n_classes, sampler, limits)
        seed = controls.read_seed(self.random_state) if limits.n_drawn < table.n_columns else 0
        with progress_bar(self.verbose) as report:
            (self.tree_,) = self._fit_on_backend(
                problem.work(1), table, lambda backend: grow_trees(backend, problem, [seed], report)
            )
        self._set_training(training)
        self.max_features_ = limits.n_drawn
        return self

    def apply(self, X: Any) -> Array:
        """The leaf of each row, as an index into the arrays of `tree_`."""
        return self._apply(self._encode(X), self._pack())[:, 0].astype(np.intp)

    def decision_path(self, X: Any) -> csr_matrix:
        """(n_rows, node_count): 1 for the nodes that a row passes."""
        leaves = on_host(self.apply(X))
        return self.tree_.paths_to(leaves)

    def get_depth(self) -> int:
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        self._check_fitted()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        self._check_fitted()
        return self.tree_.compute_feature_importances()

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Fit a copy. Returns the `ccp_alphas` at which it shrinks, and its `impurities` then."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        alphas, impurities = pruning.complexity_path(tree)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def prune(
        self,
        *,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
    ) -> Self:
        """A copy with tighter limits, made without the data. This model stays as it is."""
        self._check_fitted()
        model = copy.copy(self)
        for name, limit, tighter, cut in (
            ("max_depth", max_depth, min, pruning.prune_to_depth),
            ("max_leaf_nodes", max_leaf_nodes, min, pruning.prune_to_leaves),
            ("ccp_alpha", ccp_alpha, max, pruning.prune_by_complexity),
        ):
            if limit is not None:
                setattr(model, name, limit)
                model._validate_params()
                model.tree_ = cut(model.tree_, limit)  # type: ignore[operator]
                setattr(model, name, tighter(limit, getattr(self, name) or limit))
        return model

    def _trees(self) -> Sequence[Tree]:
        return [self.tree_]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = notebook_view(self)
        return bundle


class DecisionTreeClassifier(TwoWayClassifier, BaseDecisionTree):
    """A classification tree whose every split is the best of all thresholds.

    The parameters up to `monotonic_cst` have scikit-learn's names, defaults and meanings.

    Parameters
    ----------
    max_bins : int or None
        None tries every threshold. A number allows only the edges of that many bins per column.
    categorical_features : "from_dtype", or names, positions or a mask
        Columns to split by subsets, besides those that hold text or categories.
    backend : "auto", "cuda", "cpu" or "numpy"
        Where the work is done. It never changes the result.
    n_jobs : int or None
        Threads of the `cpu` backend. None is all the cores that this process may use.
    verbose : int
        Show a progress bar on stderr.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays under scikit-learn's names.
    backend_ : str
        The backend that ran the fit.
    """

    _parameter_constraints = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": controls.CLASSIFIER_CRITERIA,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: dict | str | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressor(TwoWayRegressor, BaseDecisionTree):
    """A regression tree whose every split is the best of all thresholds, by squared error.

    Parameters and attributes are as in `DecisionTreeClassifier`.
    """

    _parameter_constraints = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": controls.REGRESSOR_CRITERIA,
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
