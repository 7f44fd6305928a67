"""Sources of training dialogues besides the labelled data."""
