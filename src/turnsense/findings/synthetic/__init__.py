"""Synthetic consultations, generated from model-written templates."""
