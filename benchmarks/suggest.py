"""Simulate labelling on banking77/train, with `suggest` and at random, and score on banking77/test.

The pool has its labels hidden. Each round reveals those of the selected dialogues and trains a model.
"""

import argparse
import json
import tempfile
from random import Random

import derived
from measure import append_result, get_conditions
from models import Workspace

import turnsense
from turnsense.dialogue import from_dict
from turnsense.explore.suggest import suggest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Workspace.add_options(parser)
    parser.add_argument("--round", type=int, default=300, help="labels a round")
    parser.add_argument("--labels", type=int, default=1200, help="suggested labels in all")
    parser.add_argument("--random", type=int, nargs="*", default=[2000], help="sizes to compare with")
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    dialogues_by_id = {
        dialogue.id: dialogue for dialogue in turnsense.read(workspace.get_data_path("banking77/train"))
    }
    pool = list(
        map(
            from_dict,
            derived.remove_labels(derived.read_dialogues(workspace.get_data_path("banking77/train"))),
        )
    )
    test_dialogues = list(turnsense.read(workspace.get_data_path("banking77/test")))

    with tempfile.TemporaryDirectory() as directory:

        def train_and_score(labelled, strategy):
            model = turnsense.train(labelled, f"{directory}/model", seed=workspace.seed, progress=False)
            accuracy = turnsense.evaluate(model, test_dialogues).scores["intent_accuracy"]
            result = {
                "strategy": strategy,
                "labels": len(labelled),
                "accuracy": accuracy,
                "seed": workspace.seed,
            }
            print(json.dumps(result), flush=True)
            append_result(result | get_conditions(), workspace.work / "suggest.jsonl")
            return model

        model, labelled = None, []
        while count := min(options.round, options.labels - len(labelled)):
            labelled += [
                dialogues_by_id[selected.id] for selected in suggest(model, pool, count, labelled=labelled)
            ]
            model = train_and_score(labelled, "suggested")
        for size in options.random:
            train_and_score(Random(workspace.seed).sample(list(dialogues_by_id.values()), size), "random")


if __name__ == "__main__":
    main()
