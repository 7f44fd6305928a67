"""Why the paper's CRF scores so little: it reads all sentences as one sequence. Needs python-crfsuite."""

from collections import Counter
from functools import partial
from itertools import islice

import turnsense
from papers.runs import Run, Table, format_markdown

ROWS = {"crfsuite-joined": "All sentences as one sequence", "crfsuite-apart": "Each sentence on its own"}


def measure_crf(joined, setting, _, directory):
    """CRFsuite's averaged perceptron on words, as the authors ran it. A sentence's words vote."""
    import pycrfsuite

    def read_sequences(name):
        turns = [
            turn
            for dialogue in turnsense.read(setting.workspace.get_data_path(f"kvret/{name}"))
            for turn in dialogue.turns
        ]
        turns = [turn for turn in turns if isinstance(turn.intent, str)]
        return [turns] if joined else [[turn] for turn in turns]

    def extract_features(turns):
        return [{"word": word} for turn in turns for word in turn.text.lower().split()]

    trainer = pycrfsuite.Trainer("ap", {"max_iterations": 100, "feature.possible_transitions": True}, False)
    for turns in read_sequences("train"):
        trainer.append(extract_features(turns), [turn.intent for turn in turns for _ in turn.text.split()])
    directory.parent.mkdir(parents=True, exist_ok=True)
    trainer.train(str(directory))
    tagger, are_correct = pycrfsuite.Tagger(), []
    tagger.open(str(directory))
    for turns in read_sequences("test-stream"):
        labels = iter(tagger.tag(extract_features(turns)))
        for turn in turns:
            votes = Counter(islice(labels, len(turn.text.split())))
            are_correct.append(votes.most_common(1)[0][0] == turn.intent)
    return {"accuracy": round(100 * sum(are_correct) / len(are_correct), 2)}


TABLE = Table(
    lambda _: [Run(name, partial(measure_crf, name.endswith("joined")), seeded=False) for name in ROWS],
    lambda results, _: format_markdown(
        ["CRFsuite on words", "Intent"],
        [[ROWS[name], results.format_cell(name, "accuracy", 2)] for name in ROWS],
    ),
)
