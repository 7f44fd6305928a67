"""Predict findings with a transformer that encodes a turn together with the turns before it."""
