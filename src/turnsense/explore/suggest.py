"""Select the dialogues that are most useful to label next."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice, repeat

import numpy as np

from turnsense.backend.embedding import embed_texts
from turnsense.backend.graph import Array
from turnsense.dialogue import Dialogue, require_dialogues
from turnsense.errors import InputError
from turnsense.explore.coverage import select_covering_dialogues
from turnsense.explore.default_encoder import load_default_encoder
from turnsense.explore.uncertainty import (
    compute_label_uncertainty,
    compute_uncertainty,
    is_labelled_by_person,
)
from turnsense.runtime.model import Model
from turnsense.runtime.sampling import Sample, compute_fingerprint
from turnsense.tasks.classification.fields import get_card_fields

SAMPLE_TURN_COUNT = 30_000
_MIN_CANDIDATE_RATIO = 5  # sampled dialogues for each one to select
_MAX_LABELLED_TURN_COUNT = 5_000
_SHORTLIST_SIZE_RANGE = 5_000, 30_000  # turns; comparing them takes quadratic time
_DIALOGUE_COST = 4  # the effort of starting on a dialogue, in turns
_MIN_WEIGHT = 0.001  # if the model is confident everywhere, diversity decides


def suggest(
    model: Model | None,
    dialogues: Iterable[Dialogue],
    count: int,
    *,
    labelled: Iterable[Dialogue] = (),
    speakers: Mapping[str, str] | None = None,
    sample: int = SAMPLE_TURN_COUNT,
) -> list[Dialogue]:
    """Return up to `count` of `dialogues`, unmodified, with the most useful to label first.

    Skips a dialogue that has labels, or the same words as one of `labelled`. Selects from a random sample
    of about `sample` turns. `speakers` is as in `Model.tag`.
    """
    if count < 1:
        raise InputError(f"count must be at least 1, not {count}.")
    # Each model draws a different sample, so that rounds of labelling do not exhaust one.
    salt = model.card.fingerprint if model else ""
    fields = [*get_card_fields(model.card, "dialogue"), *get_card_fields(model.card, "turn")] if model else []
    candidate_sample = Sample(sample, _MIN_CANDIDATE_RATIO * count)
    candidates, labelled_texts = _sample_candidates(dialogues, labelled, candidate_sample, salt, fields)
    if not candidates:
        return []
    texts = [turn.text for dialogue in candidates for turn in dialogue.turns]
    embeddings: dict[str, Array] = {}
    uncertainties = np.ones(len(texts))
    if model:
        tagged = model.tag(
            candidates, speakers=speakers, embeddings=None if model.card.recipe else embeddings
        )
        uncertainties = np.concatenate(list(map(_compute_turn_uncertainties, tagged)))
    if model and not model.card.recipe:
        encoder = model.encoder
    else:
        encoder = load_default_encoder(texts[: _SHORTLIST_SIZE_RANGE[0]])

    turns_per_selection = max(50, _MIN_CANDIDATE_RATIO * len(texts) // len(candidates))
    shortlist_size = np.clip(count * turns_per_selection, *_SHORTLIST_SIZE_RANGE)
    shortlist = np.argsort(-uncertainties, kind="stable")[:shortlist_size]
    compared_texts = [texts[row] for row in shortlist] + labelled_texts
    missing_texts = [text for text in compared_texts if text not in embeddings]
    embeddings.update(zip(missing_texts, embed_texts(encoder, missing_texts), strict=True))
    vectors = np.array([embeddings[text] for text in compared_texts])
    return [
        candidates[index] for index in _select_indices(candidates, uncertainties, shortlist, vectors, count)
    ]


def _compute_turn_uncertainties(tagged: Dialogue) -> Array:
    """Return each turn's uncertainty, which is at least that of the dialogue's own labels."""
    uncertainties: Array = np.maximum(
        list(map(compute_uncertainty, tagged.turns)), compute_label_uncertainty(tagged)
    )
    return uncertainties


def _sample_candidates(
    dialogues: Iterable[Dialogue],
    labelled: Iterable[Dialogue],
    sample: Sample,
    salt: str,
    fields: Collection[str],
) -> tuple[list[Dialogue], list[str]]:
    """Return distinct unlabelled dialogues in random order, and a sample of the labelled ones' texts."""
    labelled_keys: set[int] = set()
    labelled_sample = Sample(_MAX_LABELLED_TURN_COUNT)
    for dialogue, is_labelled in chain(
        zip(require_dialogues(labelled), repeat(True)), zip(require_dialogues(dialogues), repeat(False))
    ):
        key = compute_fingerprint(dialogue, salt)
        if is_labelled or is_labelled_by_person(dialogue, fields):
            labelled_keys.add(key)
            labelled_sample.add_dialogue(key, dialogue)
        elif key not in labelled_keys and any(turn.text.strip() for turn in dialogue.turns):
            sample.add_dialogue(key, dialogue)
    texts = [turn.text for dialogue in labelled_sample.get_dialogues().values() for turn in dialogue.turns]
    candidates = [dialogue for key, dialogue in sample.get_dialogues().items() if key not in labelled_keys]
    return candidates, texts[:_MAX_LABELLED_TURN_COUNT]


def _select_indices(
    candidates: Sequence[Dialogue], uncertainties: Array, shortlist: Array, vectors: Array, count: int
) -> list[int]:
    """Return indices of `candidates`. `vectors` has the `shortlist` turns, then the labelled ones."""
    lengths = [len(dialogue.turns) for dialogue in candidates]
    dialogue_indices = np.repeat(np.arange(len(candidates)), lengths)
    rows_by_dialogue = defaultdict(list)
    for row, dialogue_index in enumerate(dialogue_indices[shortlist].tolist()):
        rows_by_dialogue[dialogue_index].append(row)
    weights = uncertainties[shortlist] ** 2 + _MIN_WEIGHT
    costs = [length + _DIALOGUE_COST for length in lengths]
    shortlist_vectors, labelled_vectors = np.split(vectors, [len(shortlist)])
    selected = select_covering_dialogues(
        shortlist_vectors, weights, labelled_vectors, rows_by_dialogue, costs, count
    )
    remaining = (index for index in range(len(candidates)) if index not in rows_by_dialogue)
    return list(islice(chain(selected, remaining), count))
