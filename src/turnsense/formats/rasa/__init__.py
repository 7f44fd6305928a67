"""Rasa's training data, configuration, end-to-end stories and tracker events."""
