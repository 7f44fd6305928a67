"""Load a model and tag with it. Nothing here imports torch."""
