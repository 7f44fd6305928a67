"""Count conversations by label, main intent and finding, optionally split by a field or by date."""

from turnsense.explore.summary.counting import Count, Label, Summary, summarise
from turnsense.explore.summary.writer import write_summary

__all__ = ["Count", "Label", "Summary", "summarise", "write_summary"]
