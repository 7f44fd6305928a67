"""Score `discover` against hidden labels, and optionally a model trained on its starter file."""

import argparse
import json
import tempfile
from collections import Counter

import numpy as np
from measure import TURNSENSE, append_result, get_conditions, run_command
from models import Workspace
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import turnsense
from turnsense import Dialogue, Turn
from turnsense.explore.discovery import discover
from turnsense.explore.index import Index

# Each data set, and the one on which a model trained on its starter file is scored.
DATA_SETS = {
    "calls/test": "calls/dev",
    "banking77/test": "banking77/train-10shot",
    "services/test": "services/dev",
    "clinc150/test": "clinc150/dev",
    "kvret/test": "kvret/dev",
    "atis/test": "atis/dev",
}


def get_expected_label(dialogue, turn_index=0):
    """Return a call's reason, or else the turn's intent without the part after a full stop."""
    if dialogue.labels:
        return dialogue.labels["reason"]
    return str(dialogue.turns[turn_index].intent).partition(".")[0]


def create_unlabelled_index(dialogues, directory):
    index = Index(directory, create=True)
    index.add(Dialogue([Turn(turn.text, turn.speaker) for turn in item.turns], item.id) for item in dialogues)
    return index


def score_groups(discovery, dialogues, index):
    """Score each dialogue's group. Those in no group count as one more. k-means is given the label count."""
    expected = list(map(get_expected_label, dialogues))
    kmeans = KMeans(len(set(expected)), n_init=3, random_state=0)
    texts = (" ".join(turn.text for turn in dialogue.turns) for dialogue in dialogues)
    predictions = {
        "": [assignment.group or "" for assignment in discovery.assignments],
        "first_turn_kmeans_": kmeans.fit_predict(np.array([vectors[0] for _, vectors in index.dialogues()])),
        "tfidf_kmeans_": kmeans.fit_predict(TfidfVectorizer(sublinear_tf=True).fit_transform(texts)),
    }
    scores = {"labels": len(set(expected)), "groups": len(discovery.requests)}
    for prefix, predicted in predictions.items():
        scores[f"{prefix}nmi"] = round(100 * normalized_mutual_info_score(expected, predicted), 1)
        scores[f"{prefix}ari"] = round(100 * adjusted_rand_score(expected, predicted), 1)
    return scores


def score_starter(discovery, dialogues, test_dialogues, model_directory):
    """Map each group to its members' most frequent label, as a person who renames the groups would."""
    dialogues_by_id = {str(dialogue.id): dialogue for dialogue in dialogues}
    group_labels = {
        group.name: Counter(
            get_expected_label(dialogues_by_id[member.dialogue], member.turn) for member in group.members
        ).most_common(1)[0][0]
        for group in discovery.requests
    }
    model = turnsense.train(discovery.starter, model_directory, progress=False)
    is_correct = [
        group_labels.get(predicted.intent) == get_expected_label(dialogue, turn_index)
        for dialogue, tagged in zip(test_dialogues, model.tag(test_dialogues), strict=True)
        for turn_index, (turn, predicted) in enumerate(zip(dialogue.turns, tagged.turns, strict=True))
        if (turn.speaker == "caller" if dialogue.labels else turn.intent and turn.intent != "none")
    ]
    return {
        "starter_dialogues": len(discovery.starter),
        "starter_accuracy": round(100 * np.mean(is_correct), 1),
    }


def score_data_set(workspace, name, should_train):
    dialogues = [dialogue for dialogue in turnsense.read(workspace.get_data_path(name)) if dialogue.turns]
    with tempfile.TemporaryDirectory() as directory:
        index = create_unlabelled_index(dialogues, f"{directory}/index")
        discovery = discover(index)
        result = {"data": name} | score_groups(discovery, dialogues, index)
        result["largest_groups"] = [group.name for group in discovery.requests[:12]]
        if should_train:
            test_dialogues = list(turnsense.read(workspace.get_data_path(DATA_SETS[name])))
            result |= score_starter(discovery, dialogues, test_dialogues, f"{directory}/model")
    return result


def measure_command(index_path):
    with tempfile.TemporaryDirectory() as directory:
        outputs = "--map", f"{directory}/map.html", "--labels", f"{directory}/starter.jsonl", "--json"
        measurement = run_command(*TURNSENSE, "discover", index_path, *outputs)
    (discovery,) = measurement.parse_reports()
    return {"turns": discovery["turns"], "groups": len(discovery["requests"])} | measurement.get_cost()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Workspace.add_options(parser)
    parser.add_argument("sets", nargs="*", default=list(DATA_SETS), help="the default is all of them")
    parser.add_argument("--train", action="store_true", help="also train on each starter file")
    parser.add_argument("--time", metavar="INDEX", help="only time the command on this index")
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    scores = (score_data_set(workspace, name, options.train) for name in options.sets)
    for result in [measure_command(options.time)] if options.time else scores:
        print(json.dumps(result), flush=True)
        append_result(result | get_conditions(), workspace.work / "discover.jsonl")


if __name__ == "__main__":
    main()
