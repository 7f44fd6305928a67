"""Atomic writes, format versions and the model directory."""
