"""The annotation project behind `turnsense label`: label store, annotation queue and retraining."""
