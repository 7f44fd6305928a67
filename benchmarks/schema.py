"""Train from label names and unlabelled text with default settings, and score a test file with score.py.

The unlabelled text is the train file without its labels. Each result is added to schema.jsonl in the work
directory. A model that is already there is used as it is.
"""

import argparse
import sys
from typing import NamedTuple

import derived
import yaml
from measure import TURNSENSE, append_result, get_conditions, run_command, select_names
from models import Workspace


class SchemaCase(NamedTuple):
    train: str
    test: str
    labelled: str | None = None
    has_schema: bool = True


CASES = {
    "banking77-names": SchemaCase("banking77/train", "banking77/test"),
    "banking77-10shot": SchemaCase("banking77/train", "banking77/test", "banking77/train-10shot", False),
    "calls-names": SchemaCase("calls/train", "calls/test"),
    "sofmattress-names": SchemaCase("hint3-sofmattress/train", "hint3-sofmattress/test"),
}


def build_specification(dialogues):
    """Return a schema with only the names of the intents and of the dialogue labels in `dialogues`."""
    intents = {turn["intent"] for dialogue in dialogues for turn in dialogue["turns"] if turn.get("intent")}
    labels = {}
    for field, value in sorted(
        {item for dialogue in dialogues for item in dialogue.get("labels", {}).items()}
    ):
        labels.setdefault(field, []).append(value)
    return {"intents": sorted(intents), "labels": labels}


def write_unlabelled(dialogues, path):
    return derived.write_dialogues(
        ({"turns": dialogue["turns"]} for dialogue in derived.remove_labels(dialogues)), path
    )


def measure_case(name, workspace):
    case, directory = CASES[name], workspace.work / f"schema-{name}-seed{workspace.seed}"
    directory.mkdir(exist_ok=True)
    model, result = directory / "model", {"case": name}
    if not (model / "card.json").exists():
        dialogues = list(derived.read_dialogues(workspace.get_data_path(case.train)))
        arguments = ["--unlabelled", write_unlabelled(dialogues, directory / "unlabelled.jsonl")]
        if case.has_schema:
            (directory / "schema.yml").write_text(yaml.safe_dump(build_specification(dialogues)), "utf-8")
            arguments += ["--schema", directory / "schema.yml"]
        if case.labelled:
            arguments.append(workspace.get_data_path(case.labelled))
        training = run_command(*TURNSENSE, "train", *arguments, "--seed", workspace.seed, "--out", model)
        result["training"] = training.get_cost()
    gold, tagged = workspace.get_data_path(case.test), directory / "tagged.jsonl"
    test = write_unlabelled(derived.read_dialogues(gold), directory / "input.jsonl")
    run_command(*TURNSENSE, "tag", model, test, "--out", tagged)
    (scores,) = run_command(sys.executable, workspace.shared / "score.py", gold, tagged).parse_reports()
    return result | {"scores": scores} | get_conditions()


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    Workspace.add_options(parser)
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    for name in select_names(parser, options.cases, CASES, "case"):
        result = measure_case(name, workspace)
        append_result(result, workspace.work / "schema.jsonl")
        print(name, result["scores"], result.get("training", ""), flush=True)


if __name__ == "__main__":
    main()
