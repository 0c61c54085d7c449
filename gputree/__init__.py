"""Exact decision trees and forests, with the same bits on NVIDIA GPUs and on CPUs."""

from importlib.metadata import version

from .backends import available_backends
from .estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.forest import RandomForestClassifier, RandomForestRegressor
from .estimators.saving import load
from .export import export_graphviz, export_html, export_rules, export_sql, export_text, plot_tree

__version__ = version("gputree")
__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "available_backends",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "load",
    "plot_tree",
]
