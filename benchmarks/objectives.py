"""Compare the ways to learn from unlabelled transcripts, at a scale that takes minutes.

Each row trains on the first dialogues of services/train-200 with the same steps a phase, and is scored on
services/dev. Results are added to objectives.jsonl in the work directory.
"""

import argparse
from itertools import islice

from measure import append_result, get_conditions
from models import Workspace

import turnsense
from turnsense.config import PRETRAINING_OBJECTIVES, SELF_TRAINING, AugmentationConfig, TrainingConfig

LABELS_ONLY, PLAIN = "labels-only", "labels-only-without-noise"
ROWS = (LABELS_ONLY, PLAIN, *PRETRAINING_OBJECTIVES, SELF_TRAINING, f"next-turn,{SELF_TRAINING}")


def train_model(row, labelled, steps, workspace):
    output_directory, options = workspace.work / "objective", {"seed": workspace.seed, "progress": False}
    if row == PLAIN:
        augmentation = AugmentationConfig(mask_probability=0, spoken_probability=0, misspelling_probability=0)
        options["config"] = TrainingConfig(augmentation=augmentation)
    elif row != LABELS_ONLY:
        names = row.split(",")
        phase_count = any(name in PRETRAINING_OBJECTIVES for name in names) + (SELF_TRAINING in names)
        options |= {
            "unlabelled": workspace.get_data_path("services/unlabelled"),
            "objective": row,
            "steps": [steps] * phase_count,
        }
    return turnsense.train(labelled, output_directory, dev=[], **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"objectives joined by commas; by default {' '.join(ROWS)}")
    parser.add_argument("--dialogues", type=int, default=30)
    parser.add_argument("--steps", type=int, default=150)
    Workspace.add_options(parser)
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    labelled = list(islice(turnsense.read(workspace.get_data_path("services/train-200")), options.dialogues))
    for row in options.rows or ROWS:
        model = train_model(row, labelled, options.steps, workspace)
        scores = turnsense.evaluate(model, turnsense.read(workspace.get_data_path("services/dev"))).scores
        append_result({"row": row, "scores": scores} | get_conditions(), workspace.work / "objectives.jsonl")
        print(row, scores, flush=True)


if __name__ == "__main__":
    main()
