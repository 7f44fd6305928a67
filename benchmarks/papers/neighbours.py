"""In place of Table 5 of Kannan et al.: how often a turn's five nearest neighbours share a label with it."""

from statistics import fmean

from torch.nn import functional

NEIGHBOUR_COUNT = 5


def list_labelled_windows(dialogues, window_size):
    """Return (turns, centre index, labels by metric) for the first labelled window with each text.

    Duplicates are dropped so that a frequent turn, such as "No.", cannot fill a list of neighbours.
    """
    windows = {}
    for dialogue in dialogues:
        previous_intent = None
        for index, turn in enumerate(dialogue.turns):
            if turn.intent:
                labels = {
                    "intent": {turn.intent},
                    "new_intent": {turn.intent} - {previous_intent},
                    "slot": {slot.name for slot in turn.slots or ()},
                }
                previous_intent = turn.intent
            elif turn.findings is not None:
                labels = {"concept": {finding.concept for finding in turn.findings}}
            else:
                continue
            start = max(index - window_size // 2, 0)
            turns = dialogue.turns[start : index + window_size // 2 + 1]
            windows.setdefault(join_texts(turns).casefold(), (turns, index - start, labels))
    return list(windows.values())


def join_texts(turns):
    return " ".join(turn.text for turn in turns)


def measure_agreement(queries, query_vectors, candidates, candidate_vectors):
    """Return, for each metric, the percentage of neighbours by cosine that have one of the query's labels.

    A metric counts only the queries that have a label for it. `new_intent` is `intent` on the queries whose
    intent differs from the previous one, which are the turns that state it.
    """
    similarities = functional.normalize(query_vectors) @ functional.normalize(candidate_vectors).T
    matches = {}
    for (*_, labels), nearest in zip(
        queries, similarities.topk(NEIGHBOUR_COUNT).indices.tolist(), strict=True
    ):
        for metric, expected in labels.items():
            if expected:
                matches.setdefault(metric, []).extend(
                    not expected.isdisjoint(candidates[index][2][metric.removeprefix("new_")])
                    for index in nearest
                )
    scores = {metric: round(100 * fmean(values), 1) for metric, values in matches.items()}
    return scores | {"mean_cosine": round(similarities.mean().item(), 3)}
