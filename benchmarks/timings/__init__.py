"""The parts of sweep.py. Each yields rows: what was timed, on which input, and its cost."""
