"""Score the `reason` of calls, with all reasons in training and with each one left out in turn."""

import argparse
import json
import tempfile
import time
from statistics import mean

from discover import create_unlabelled_index
from measure import append_result, get_conditions
from models import Workspace

import turnsense
from turnsense.explore.discovery import discover


def score_held_out_reason(reason, training_dialogues, test_dialogues, index, model_directory):
    """Train without `reason`. Also report what `discover --model` finds among the unknown calls."""
    dialogues = [dialogue for dialogue in training_dialogues if dialogue.labels["reason"] != reason]
    model = turnsense.train(dialogues, model_directory, progress=False)
    expected = [dialogue.labels["reason"] for dialogue in test_dialogues]
    tagged = model.tag(turnsense.Dialogue(dialogue.turns) for dialogue in test_dialogues)
    pairs = list(zip(expected, (dialogue.labels["reason"] for dialogue in tagged), strict=True))
    result = {
        "held_out": reason,
        "null_recall": round(
            100 * mean(predicted is None for label, predicted in pairs if label == reason), 1
        ),
        "other_accuracy": round(
            100 * mean(predicted == label for label, predicted in pairs if label != reason), 1
        ),
    }
    if index is not None:
        result["new_groups"] = {group.name: group.size for group in discover(index, model=model).requests}
    return result


def iterate_results(workspace, options, directory):
    training_dialogues = list(turnsense.read(workspace.get_data_path(options.train)))
    test_dialogues = list(turnsense.read(workspace.get_data_path(options.test)))
    started = time.process_time()
    model = turnsense.train(training_dialogues, f"{directory}/model", progress=False)
    yield {"training_cpu_s": round(time.process_time() - started, 1)} | turnsense.evaluate(
        model, test_dialogues
    ).scores
    index = create_unlabelled_index(test_dialogues, f"{directory}/index") if options.discover else None
    results = []
    for reason in sorted({dialogue.labels["reason"] for dialogue in training_dialogues}):
        results.append(
            score_held_out_reason(reason, training_dialogues, test_dialogues, index, f"{directory}/model")
        )
        yield results[-1]
    yield {
        name: round(mean(result[name] for result in results), 1) for name in ("null_recall", "other_accuracy")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Workspace.add_options(parser)
    parser.add_argument("--train", default="calls/train-40")
    parser.add_argument("--test", default="calls/test")
    parser.add_argument("--discover", action="store_true", help="also group each model's unknown calls")
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    with tempfile.TemporaryDirectory() as directory:
        for result in iterate_results(workspace, options, directory):
            print(json.dumps(result), flush=True)
            append_result(result | get_conditions(), workspace.work / "dialogue_labels.jsonl")


if __name__ == "__main__":
    main()
