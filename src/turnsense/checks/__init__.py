"""Validate labelled data before training."""

from turnsense.checks.report import Example, Problem, Report
from turnsense.checks.runner import check

__all__ = ["Example", "Problem", "Report", "check"]
