"""Teachers, which label unlabelled dialogues for training."""
