"""The runs on the clinical data: Kannan's system, the default model and the baselines."""

from collections import Counter
from functools import cache, partial
from random import Random

from models import CONCEPTS, STARTER

import turnsense
from papers.runs import Run
from turnsense import Dialogue, Finding, Turn
from turnsense.evaluation import score
from turnsense.formats.concepts import read_concepts
from turnsense.recipes.kannan.scores import compute_paper_scores
from turnsense.tasks.findings.decoder import build_concept_matcher

SIZES = SMALL, MEDIUM, LARGE = 15, 40, 91  # labelled dialogues
OBJECTIVES = {"autoencoder": "Autoencoder", "next-turn": "Next-turn", "skip-turn": "Skip-turn"}


@cache
def read_dialogues(workspace, name):
    return list(turnsense.read(workspace.get_data_path(f"consultations/{name}")))


def select_labelled(workspace, size):
    """Each set holds the smaller ones."""
    small = read_dialogues(workspace, "train-15")
    ids = {dialogue.id for dialogue in small}
    rest = [dialogue for dialogue in read_dialogues(workspace, "train") if dialogue.id not in ids]
    return (small + Random(0).sample(rest, len(rest)))[:size]


def create_pretraining_run(setting, objective, window):
    """One encoder serves every seed and size. It has read all the training text, as the paper's has."""
    work = partial(_pretrain, objective=objective, window=window)
    return Run(f"encoder-{objective}-k{window}-{setting.scale}", work)


def create_kannan_run(setting, size, objective=None, window=3, **options):
    extras = "".join(f"-{name if value is True else value}" for name, value in options.items())
    after = objective and create_pretraining_run(setting, objective, window)
    work = partial(_train_kannan, size=size, after=after and after.name, window=window, **options)
    return Run(f"kannan-{size}-{objective or 'none'}-k{window}-{setting.scale}{extras}", work, after)


def _pretrain(setting, seed, directory, **options):
    unlabelled = read_dialogues(setting.workspace, "unlabelled")
    options["steps"] = setting.steps and [setting.steps]
    model = _train(setting, seed, directory, LARGE, dev=[], unlabelled=unlabelled, epochs=1, **options)
    return {"steps": int(model.card.training["steps"])}


def _train_kannan(setting, seed, directory, size, after, **options):
    dev, encoder = read_dialogues(setting.workspace, "dev"), after and setting.get_directory(after)
    model = _train(setting, seed, directory, size, dev=dev, encoder=encoder, **options)
    return _compute_scores(setting, model.tag) | {"epoch": model.card.training["best_epoch"]}


def _train(setting, seed, directory, size, **options):
    options |= {"recipe": "kannan-2018", "width": setting.width, "seed": seed}
    return turnsense.train(select_labelled(setting.workspace, size), directory, progress=False, **options)


def _score_default_model(name, setting, *_):
    """A model of accuracy.py. The starter knows more symptoms than are labelled, and those are left out."""
    model = turnsense.load(setting.workspace.get_model(name)[0])
    names = {concept.name for concept in read_concepts(setting.workspace.get_data_path(CONCEPTS))}

    def tag(dialogues):
        for dialogue in model.tag(dialogues):
            for turn in dialogue.turns:
                turn.findings = [finding for finding in turn.findings or () if finding.concept in names]
            yield dialogue

    return _compute_scores(setting, tag)


def _compute_scores(setting, tag):
    test = read_dialogues(setting.workspace, "test")
    tagged = list(tag([Dialogue([turn.unlabelled() for turn in dialogue.turns]) for dialogue in test]))
    finding_f1 = score(test, tagged).scores["finding_f1"]
    return compute_paper_scores(list_turns(test), list_turns(tagged)) | {"finding_f1": finding_f1}


def list_turns(dialogues):
    return [turn for dialogue in dialogues for turn in dialogue.turns]


def _score_rule(setting, predict_findings):
    """`predict_findings(turn, before)` labels one turn."""

    def tag(dialogues):
        for dialogue in dialogues:
            pairs = zip(dialogue.turns, [Turn(""), *dialogue.turns], strict=False)
            yield Dialogue(
                [
                    Turn(turn.text, findings=predict_findings(turn, previous_turn))
                    for turn, previous_turn in pairs
                ]
            )

    return _compute_scores(setting, tag)


def _score_random_labels(setting, seed, _):
    """The label of a training turn, drawn at random."""
    random, turns = Random(seed), list_turns(select_labelled(setting.workspace, LARGE))
    return _score_rule(setting, lambda *_: (random.choice(turns).findings or [])[:1])


def _score_majority_label(setting, *_):
    """The commonest concept and the commonest status, on every turn."""
    all_findings = [
        finding
        for turn in list_turns(select_labelled(setting.workspace, LARGE))
        for finding in turn.findings or ()
    ]
    ((concept, _),) = Counter(finding.concept for finding in all_findings).most_common(1)
    ((status, _),) = Counter(finding.status for finding in all_findings).most_common(1)
    return _score_rule(setting, lambda *_: [Finding(concept, status)])


def _score_dictionary(setting, *_, question):
    """The first listed wording in a patient's turn, or else in the `question` before it, as present."""
    concepts = read_concepts(setting.workspace.get_data_path(CONCEPTS))
    matcher = build_concept_matcher(concepts)

    def predict_findings(turn, previous_turn):
        matches = matcher.find(turn.text) + (matcher.find(previous_turn.text) if question else [])
        return [
            Finding(concepts[index].name, "present") for *_, index in matches[:1] if turn.speaker == "patient"
        ]

    return _score_rule(setting, predict_findings)


NO_LABELS = Run("starter", partial(_score_default_model, STARTER), seeded=False)
DEFAULT = {
    size: Run(f"default-{size}", partial(_score_default_model, name), seeded=False)
    for size, name in ((SMALL, "consultations-15"), (LARGE, "consultations"))
}
CHANCE = Run("chance", _score_random_labels)
COMMONEST = Run("commonest", _score_majority_label, seeded=False)
DICTIONARY = Run("dictionary", partial(_score_dictionary, question=False), seeded=False)
DICTIONARY_WITH_QUESTION = Run("dictionary-question", partial(_score_dictionary, question=True), seeded=False)
