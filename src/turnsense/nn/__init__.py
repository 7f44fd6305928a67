"""The torch layers that all tasks share. Nothing here knows a task."""
