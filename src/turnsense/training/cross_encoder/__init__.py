"""Train and export the findings cross-encoder."""
