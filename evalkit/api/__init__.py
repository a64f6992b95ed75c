"""The Python functions: values in memory to a workflow, and its findings to a Report."""

from evalkit.api.calls import ResultWarning
from evalkit.api.scoring import compare, evaluate, pr, roc
from evalkit.api.selection import cross_validate, search, split
from evalkit.report.public import Report, SplitReport

__all__ = [
    "Report",
    "ResultWarning",
    "SplitReport",
    "compare",
    "cross_validate",
    "evaluate",
    "pr",
    "roc",
    "search",
    "split",
]
