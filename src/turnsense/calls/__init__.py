"""The call as a unit: its timing metrics, and one table row for each call."""
