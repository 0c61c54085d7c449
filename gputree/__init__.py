"""Exact decision trees and forests, with the same bits on NVIDIA GPUs and on CPUs."""

from importlib.metadata import version

from .backends import available_backends
from .estimators.c45 import C45Classifier
from .estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.forest import RandomForestClassifier, RandomForestRegressor
from .estimators.id3 import ID3Classifier
from .estimators.saving import load
from .estimators.scores import entropy, gini, score_features
from .export import export_graphviz, export_html, export_rules, export_sql, export_text, plot_tree

__version__ = version("gputree")
__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "available_backends",
    "entropy",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "gini",
    "load",
    "plot_tree",
    "score_features",
]
