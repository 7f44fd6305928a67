"""The agreement of predictions with expected labels."""

from turnsense.evaluation.model_evaluation import cross_validate, evaluate
from turnsense.evaluation.scoring import Evaluation, score
from turnsense.tasks.metrics import Confusion, Example, LabelScore

__all__ = ["Confusion", "Evaluation", "Example", "LabelScore", "cross_validate", "evaluate", "score"]
