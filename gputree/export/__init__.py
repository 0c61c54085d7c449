"""Fitted trees as text, pictures, rules and SQL."""

from gputree.export.dot import export_graphviz
from gputree.export.plot import plot_tree
from gputree.export.rules import export_rules
from gputree.export.sql import export_sql
from gputree.export.text import export_text
from gputree.export.webpage import export_html

__all__ = [
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "plot_tree",
]
