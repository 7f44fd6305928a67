"""Measure retrieval quality, with and without context, for the default encoder and for trained models.

python benchmarks/search_quality.py ../shared/data [MODEL ...]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

import turnsense
from turnsense.backend.embedding import embed_items
from turnsense.explore.default_encoder import load_default_encoder

QUERY_TEMPLATES = {"absent": "no {}", "present": "I have {}"}


def compute_mean_average_precision(scores, is_relevant):
    """Return a percentage. `scores` and `is_relevant` have the shape [queries, turns]."""
    ranked_relevance = np.take_along_axis(is_relevant, np.argsort(-scores, kind="stable"), 1)
    precisions = ranked_relevance.cumsum(1) / np.arange(1, ranked_relevance.shape[1] + 1)
    return round(100 * float(((precisions * ranked_relevance).sum(1) / ranked_relevance.sum(1)).mean()), 1)


def score_finding_search(encoder, dialogues):
    """Search the patients' turns for each finding that at least three of them have."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    is_patient = np.array([turn.speaker == "patient" for turn in turns])
    finding_masks = defaultdict(lambda: np.zeros(len(turns), bool))
    for row, turn in enumerate(turns):
        for finding in turn.findings or ():
            finding_masks[finding.status, finding.concept][row] = True
    turn_vectors, context_vectors = (
        embed_items(encoder, dialogues, context=context)[is_patient] for context in (False, True)
    )
    for status, template in QUERY_TEMPLATES.items():
        concepts = [
            concept
            for (row_status, concept), rows in finding_masks.items()
            if row_status == status and rows.sum() > 2
        ]
        queries = embed_items(encoder, map(template.format, concepts))
        is_relevant = np.array([finding_masks[status, concept][is_patient] for concept in concepts])
        yield f"{status}, no context", compute_mean_average_precision(queries @ turn_vectors.T, is_relevant)
        # An index holds both vectors of a reply, and the nearer one counts.
        yield (
            status,
            compute_mean_average_precision(
                np.maximum(queries @ turn_vectors.T, queries @ context_vectors.T), is_relevant
            ),
        )


def score_intent_search(encoder, dialogues):
    """Use each opening turn as a query for the other opening turns with its intent."""
    turns = [dialogue.turns[0] for dialogue in dialogues if isinstance(dialogue.turns[0].intent, str)]
    vectors, intents = (
        embed_items(encoder, [turn.text for turn in turns]),
        np.array([turn.intent for turn in turns]),
    )
    is_other_turn = ~np.eye(len(turns), dtype=bool)
    is_relevant = (intents[:, None] == intents) & is_other_turn
    return compute_mean_average_precision(
        np.where(is_other_turn, vectors @ vectors.T, -1)[is_relevant.any(1)], is_relevant[is_relevant.any(1)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    options = parser.parse_args()
    visits, services, banking = (
        list(turnsense.read(options.data / f"{name}.jsonl.gz"))
        for name in ("consultations/test", "services/test", "banking77/test")
    )
    encoders = {path.name: turnsense.load(path).encoder for path in options.models}
    for name, encoder in {"default": load_default_encoder(["plain English"]), **encoders}.items():
        scores = dict(score_finding_search(encoder, visits))
        scores |= {
            "services": score_intent_search(encoder, services),
            "banking77": score_intent_search(encoder, banking),
        }
        print(json.dumps({"encoder": name, **scores}))


if __name__ == "__main__":
    main()
