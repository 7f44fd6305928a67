"""Train with default settings, tag a test set through the command line, and score it with score.py.

A model that is already in the work directory is used as it is: delete it to train it again.
Each result is added to accuracy.jsonl there, one JSON object a line.
"""

import argparse
import sys
from dataclasses import replace
from functools import cache

import derived
import yaml
from cases import CASES, DEV_CHANGES
from measure import TURNSENSE, append_result, get_conditions, run_command, select_names
from models import CONCEPTS, STARTER, Workspace


@cache
def measure_case(name, split, workspace):
    case = replace(CASES[name], **(DEV_CHANGES.get(name, {}) if split == "dev" else {}))
    model, training = workspace.get_model(case.model)
    directory = workspace.work / "tagged" / f"{name}-{split}-seed{workspace.seed}"
    directory.mkdir(parents=True, exist_ok=True)

    dialogues = derived.read_dialogues(workspace.get_data_path(case.test.format(split=split)))
    gold = derived.write_dialogues(
        case.derive(dialogues, workspace) if case.derive else dialogues, directory / "gold.jsonl"
    )
    unlabelled = derived.write_dialogues(
        derived.remove_labels(derived.read_dialogues(gold)), directory / "input.jsonl"
    )
    tagged = directory / "tagged.jsonl"
    tagging = run_command(*TURNSENSE, "tag", model, unlabelled, "--out", tagged)
    if case.model == STARTER:
        # The starter knows more symptoms than the data is labelled for.
        names = {
            concept["name"]
            for concept in yaml.safe_load(workspace.get_data_path(CONCEPTS).read_text("utf-8"))
        }
        tagged = derived.write_dialogues(
            derived.keep_concepts(derived.read_dialogues(tagged), names), directory / "counted.jsonl"
        )
    (scores,) = run_command(sys.executable, workspace.shared / "score.py", gold, tagged).parse_reports()

    result = {"case": name, "split": split, "model": model.name, "scores": scores}
    result["targets"] = dict(case.targets)
    if case.near:
        other = measure_case(case.near[0], split, workspace)["scores"]
        result["targets"] |= {key: round(other[key] - loss, 2) for key, loss in case.near[1].items()}
    result["missed"] = [key for key, target in result["targets"].items() if _is_missed(key, scores, target)]
    if case.errors_removed_from:
        other = measure_case(case.errors_removed_from, split, workspace)["scores"]
        result["errors_removed_percent"] = {
            key: round(100 * (scores[key] - other[key]) / (100 - other[key]), 1) for key in case.targets
        }
    return result | {"training": training, "tagging": tagging.get_cost()} | get_conditions()


def _is_missed(key, scores, target):
    return scores[key] >= target if key == "calibration_error" else scores[key] < target


def print_result(result):
    print(f"{result['case']} ({result['split']})")
    for key, value in result["scores"].items():
        target = f"  target {result['targets'][key]}" if key in result["targets"] else ""
        print(f"  {key:<26}{value:>7.2f}{target}{'  MISSED' if key in result['missed'] else ''}")
    for key, value in result.get("errors_removed_percent", {}).items():
        print(f"  {value}% of the errors in {key} removed")
    if training := result["training"]:
        print(f"  trained in {training['wall_s']:.0f} s ({training['cpu_s']:.0f} CPU s)")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default, which takes hours")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    Workspace.add_options(parser)
    options = parser.parse_args()
    names = select_names(parser, options.cases, CASES, "case")
    workspace = Workspace.from_options(options)
    for name in names:
        result = measure_case(name, options.split, workspace)
        append_result(result, workspace.work / "accuracy.jsonl")
        print_result(result)


if __name__ == "__main__":
    main()
