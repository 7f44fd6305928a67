"""One package for each task, behind the protocols in `protocols.py`."""
