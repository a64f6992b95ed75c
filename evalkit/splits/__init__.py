"""Cutting a data set into training and test rows."""

from evalkit.splits.plan import Plan
from evalkit.splits.planning import make_plan, plan_within

__all__ = ["Plan", "make_plan", "plan_within"]
