"""Train a model and export it for the runtime. Needs the `train` extra."""
