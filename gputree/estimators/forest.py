"""Random forests of exact CART trees."""

import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from ..data.limits import MAX_ROWS
from ..data.table import Array
from ..growth.cart import Problem, grow_trees
from ..growth.progress import progress_bar
from ..growth.sampling import Sampler, tree_seeds
from ..model.packed import pack
from ..model.tree import Tree, offsets_of
from . import controls
from .base import BaseModel, array_module, on_host
from .cart import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from .training import Training, read_training
from .two_way import TwoWayClassifier, TwoWayModel, TwoWayRegressor

OUT_OF_BAG_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class BaseForest(TwoWayModel):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[..., float]
    warm_start: bool
    random_state: Any
    verbose: int
    estimators_: list[Any]

    _member: ClassVar[type[BaseDecisionTree]]
    _parameter_constraints = {
        **BaseModel._parameter_constraints,
        **controls.CONSTRAINTS,
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", callable],
        "warm_start": ["boolean"],
        "max_samples": [
            Interval(Integral, 1, MAX_ROWS, closed="both"),
            Interval(RealNotInt, 0.0, None, closed="neither"),
            None,
        ],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. With `bootstrap`, weights are the odds that a row is drawn."""
        controls.check_parameters(self)
        training, sampler = self._read_samples(X, y, sample_weight)
        table, members = training.table, self._kept_members(training)
        limits = controls.read_controls(self, sampler.n_rows, table.n_columns)
        problem = Problem(table, training.targets, training.n_classes, sampler, limits)
        if seeds := tree_seeds(
            controls.read_seed(self.random_state), len(members), self.n_estimators
        ):
            with progress_bar(self.verbose) as report:
                trees = self._fit_on_backend(
                    problem.work(len(seeds)),
                    table,
                    lambda backend: grow_trees(backend, problem, seeds, report),
                )
            members += self._as_members(trees, seeds, training, limits.n_drawn)
        estimates = self._out_of_bag(members, training, sampler) if self.oob_score else {}
        for name in OUT_OF_BAG_ATTRIBUTES:
            vars(self).pop(name, None)
        vars(self).update(estimates, estimators_=members)
        self._set_training(training)
        return self

    def apply(self, X: Any) -> Array:
        """(n_rows, n_estimators): the leaf of each row in each tree."""
        table, packed = self._encode(X), self._pack()
        return self._apply(table, packed) - array_module(table).asarray(packed.roots, np.intp)

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """The trees' `decision_path` matrices side by side, and the column where each starts."""
        leaves, trees = on_host(self.apply(X)), self._trees()
        paths = [tree.paths_to(own) for tree, own in zip(trees, leaves.T, strict=True)]
        return hstack(paths, "csr"), offsets_of(np.array([tree.node_count for tree in trees]))

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean importances of the trees that have a split."""
        self._check_fitted()
        sums = np.sum([tree.compute_feature_importances() for tree in self._trees()], axis=0)
        return sums / sums.sum() if sums.any() else sums

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def _trees(self) -> Sequence[Tree]:
        return [member.tree_ for member in self.estimators_]

    def _read_samples(self, X: Any, y: Any, sample_weight: Any) -> tuple[Training, Sampler]:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        class_weight = getattr(self, "class_weight", None)
        per_tree = self.bootstrap and class_weight == "balanced_subsample"
        class_weight = None if per_tree else class_weight
        training = read_training(self, X, y, sample_weight, class_weight, by_weight=True)
        n_draws = self._count_draws(training) if self.bootstrap else None
        labels = training.targets if per_tree else None
        return training, Sampler.of(training.table.n_rows, training.weights, n_draws, labels)

    def _count_draws(self, training: Training) -> int:
        n_rows, weights = training.table.n_rows, training.weights
        if self.max_samples is None:
            return n_rows if weights is None else int(np.count_nonzero(weights))
        if isinstance(self.max_samples, Integral):
            return int(self.max_samples)
        n_draws = self.max_samples * (n_rows if weights is None else weights.sum())
        if n_draws > MAX_ROWS:
            raise ValueError(
                f"max_samples={self.max_samples} is a share of the total weight, and asks for "
                f"{n_draws:.3g} draws. The limit is {MAX_ROWS:,}: give max_samples as an integer."
            )
        return max(int(n_draws), 1)

    def _kept_members(self, training: Training) -> list[Any]:
        if not (self.warm_start and hasattr(self, "estimators_")):
            return []
        if self.n_estimators < len(self):
            raise ValueError(
                f"n_estimators={self.n_estimators} is less than the {len(self)} trees that a warm "
                "start keeps."
            )
        same_classes = training.classes is None or np.array_equal(training.classes, self.classes_)
        if training.schema != self.schema_ or not same_classes:
            raise ValueError(
                "A warm start needs the columns, categories and classes of the first fit. "
                "Set warm_start=False to start again."
            )
        if self.n_estimators == len(self):
            warnings.warn("A warm start grows no trees unless n_estimators rises.", stacklevel=3)
        return list(self.estimators_)

    def _as_members(
        self, trees: list[Tree], seeds: list[int], training: Training, n_drawn: int
    ) -> list[Any]:
        shared = set(self._member._get_param_names()) - {"class_weight", "verbose"}
        template = self._member(**{name: vars(self)[name] for name in shared & vars(self).keys()})
        template._set_training(training)
        members = [self._member() for _ in trees]
        for member, tree, seed in zip(members, trees, seeds, strict=True):
            vars(member).update(
                vars(template), tree_=tree, random_state=seed, max_features_=n_drawn
            )
        return members

    def _out_of_bag(
        self, members: list[Any], training: Training, sampler: Sampler
    ) -> dict[str, Any]:
        """Predict each row with the trees that never drew it."""
        n_rows = training.table.n_rows
        sums, counts = np.zeros((n_rows, max(training.n_classes, 1))), np.zeros(n_rows)
        for member in members:
            unseen = np.ones(n_rows, bool)
            unseen[sampler.draw(np, member.random_state).rows] = False
            rows, packed = np.flatnonzero(unseen), pack([member.tree_])
            leaves = on_host(self._apply(training.table, packed))
            sums[rows] += packed.values[leaves[rows, 0]]
            counts += unseen
        means = sums / np.maximum(counts, 1)[:, None]
        present = np.ones(n_rows, bool) if training.weights is None else training.weights > 0
        scored = present & (counts > 0)
        if (scored != present).any():
            warnings.warn(
                "Some rows were drawn by every tree, and are left out of the out-of-bag score. "
                "Grow more trees for a reliable one.",
                stacklevel=3,
            )
        if training.classes is None:
            estimates = {"oob_prediction_": means[:, 0]}
            metric, truth, answers = r2_score, training.targets, means[:, 0]
        else:
            estimates = {"oob_decision_function_": means}
            metric = accuracy_score
            truth, answers = training.classes[training.targets], training.classes[means.argmax(1)]
        metric = self.oob_score if callable(self.oob_score) else metric
        score = float(metric(truth[scored], answers[scored])) if scored.any() else np.nan
        return {**estimates, "oob_score_": score}


class RandomForestClassifier(TwoWayClassifier, BaseForest):
    """The mean vote of exact trees, each grown on a bootstrap with columns drawn at every node.

    The parameters up to `monotonic_cst` have scikit-learn's names, defaults and meanings, except
    that `n_jobs=None` uses all cores. The others are as in `DecisionTreeClassifier`. An integer
    `random_state` alone decides the forest: not the backend, the threads or a warm start.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
    oob_score_, oob_decision_function_ : float, ndarray
        With `oob_score`, the results on the rows that each tree did not draw.
    backend_ : str
        The backend that ran the fit.
    """

    _member = DecisionTreeClassifier
    _parameter_constraints = {
        **BaseForest._parameter_constraints,
        "criterion": controls.CLASSIFIER_CRITERIA,
        "class_weight": [dict, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: dict | str | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(TwoWayRegressor, BaseForest):
    """The mean prediction of exact regression trees, each grown on a bootstrap.

    Parameters and attributes are as in `RandomForestClassifier`, with `oob_prediction_` in the
    place of `oob_decision_function_`.
    """

    _member = DecisionTreeRegressor
    _parameter_constraints = {
        **BaseForest._parameter_constraints,
        "criterion": controls.REGRESSOR_CRITERIA,
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
    ) -> None:
        self._keep_parameters(locals())
