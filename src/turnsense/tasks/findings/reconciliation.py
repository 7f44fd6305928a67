"""Reconcile the findings of a dialogue's turns into one finding for each concept.

Each turn's finding is a weighted vote for its status. The order of two votes matters only when the later
one is an explicit correction.
"""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from turnsense.dialogue import STATUSES, Evidence, Finding, Status, Turn

MAX_VOTE_COUNT = 4  # for each status of each concept, which bounds the memory
# A symptom that was present at any time during the illness counts as present.
_STATUS_PRIORS: dict[Status, float] = {"present": 1.3, "absent": 1.0, "uncertain": 0.6}
_REPEATED_VOTE_WEIGHT = 0.3
_IMPLICIT_ANSWER_WEIGHT = 0.8  # a bare yes or no is less reliable than a turn that names the concept
CORRECTED_VOTE_WEIGHT = 0.2
_CORRECTION_WINDOW_LENGTH = 100  # characters before the naming span
_CORRECTION = re.compile(
    r"\b(i was wrong|i misspoke|i meant|my mistake|correction|scratch that|take (that|it) back|i lied"
    r"|on second thoughts?|come to think|thinking about it|now that (i think|you mention)"
    r"|(sorry|wait|actually)\W+no|(no|wait)\W+(sorry|wait|actually))\b",
    re.IGNORECASE,
)
# These words are too frequent to retract a present finding, but they can retract a denial.
_WEAK_CORRECTION = re.compile(r"\b(actually|sorry|wait)\b", re.IGNORECASE)


class Vote(Struct):
    """One turn's finding and its weight."""

    turn: int
    finding: Finding
    weight: float


class FindingReconciler(Struct):
    """The votes so far, by case-folded concept name. It is serialisable, and its size is bounded."""

    votes: dict[str, list[Vote]] = {}

    def add_turn(self, turn_index: int, turn: Turn) -> None:
        for finding in turn.findings or ():
            votes = self.votes.setdefault(finding.concept.casefold(), [])
            if not is_scoped_denial(finding) and _is_correction(turn_index, turn, finding):
                for vote in votes:
                    if vote.finding.status != finding.status and vote.turn < turn_index:
                        vote.weight *= CORRECTED_VOTE_WEIGHT
            weight = 1.0 if finding.confidence is None else finding.confidence
            if finding.evidence and finding.evidence[0].turn != turn_index:
                weight *= _IMPLICIT_ANSWER_WEIGHT
            votes.append(Vote(turn_index, finding, weight))
            same_status_votes = _select_votes(votes, finding.status)
            if len(same_status_votes) > MAX_VOTE_COUNT:
                votes.remove(same_status_votes[-1])

    def get_findings(self) -> list[Finding]:
        """Return one finding for each concept, in the order of first mention."""
        return [resolve_votes(votes)[0] for votes in self.votes.values()]


def reconcile_findings(turns: Iterable[Turn]) -> list[Finding]:
    """Return one finding for each concept in the labelled or tagged `turns`, ignoring letter case."""
    return collect_votes(turns).get_findings()


def collect_votes(turns: Iterable[Turn]) -> FindingReconciler:
    reconciler = FindingReconciler()
    for turn_index, turn in enumerate(turns):
        reconciler.add_turn(turn_index, turn)
    return reconciler


def is_scoped_denial(finding: Finding) -> bool:
    """Return whether `finding` denies the concept only within its attributes, as in "not at rest"."""
    return finding.status == "absent" and bool(finding.attributes)


def resolve_votes(votes: Sequence[Vote]) -> tuple[Finding, Vote, Vote | None]:
    """Return the reconciled finding, its strongest supporting vote and its strongest conflicting vote."""
    # A scoped denial contradicts nothing, so it counts only if there is no other vote.
    counted_votes = [vote for vote in votes if not is_scoped_denial(vote.finding)] or votes
    status, share = select_status([(vote.finding.status, vote.weight) for vote in counted_votes])
    supporting_vote = _select_votes(counted_votes, status)[0]
    conflicting_vote = max(
        (vote for vote in counted_votes if are_conflicting(vote.finding.status, status)),
        key=lambda vote: vote.weight,
        default=None,
    )
    confidence = supporting_vote.finding.confidence
    evidence = get_evidence(supporting_vote)
    if conflicting_vote:
        confidence = confidence and round(confidence * share, 4)
        evidence += [item for item in get_evidence(conflicting_vote) if item not in evidence]
    finding = replace(
        supporting_vote.finding,
        concept=votes[0].finding.concept,
        confidence=confidence,
        evidence=evidence,
        conflict=True if conflicting_vote else None,
    )
    return finding, supporting_vote, conflicting_vote


def select_status(weighted_statuses: Sequence[tuple[Status, float]]) -> tuple[Status, float]:
    """Return the status with the highest score, and its share of the scores that it conflicts with."""
    scores: dict[Status, float] = {}
    for status in STATUSES:
        if weights := [weight for voted_status, weight in weighted_statuses if voted_status == status]:
            repeated_weight = _REPEATED_VOTE_WEIGHT * (sum(weights) - max(weights))
            scores[status] = _STATUS_PRIORS[status] * (max(weights) + repeated_weight)
    best_status = max(scores, key=scores.__getitem__)
    conflicting_score = sum(score for status, score in scores.items() if are_conflicting(status, best_status))
    return best_status, 1 - conflicting_score / (scores[best_status] + conflicting_score or 1)


def are_conflicting(first_status: Status, second_status: Status) -> bool:
    """Return whether exactly one status is absent. Uncertain evidence is consistent with present."""
    return (first_status == "absent") != (second_status == "absent")


def get_evidence(vote: Vote) -> list[Evidence]:
    """Return the evidence of the vote's finding, including the turn that has the finding."""
    evidence = list(vote.finding.evidence or ())
    return evidence if any(item.turn == vote.turn for item in evidence) else [*evidence, Evidence(vote.turn)]


def _select_votes(votes: Iterable[Vote], status: Status) -> list[Vote]:
    """Return the `votes` for `status`, strongest first, with scoped denials last."""
    return sorted(
        (vote for vote in votes if vote.finding.status == status),
        key=lambda vote: (is_scoped_denial(vote.finding), -vote.weight),
    )


def _is_correction(turn_index: int, turn: Turn, finding: Finding) -> bool:
    span_starts = [item.start for item in finding.evidence or () if item.turn == turn_index and item.start]
    end = span_starts[0] if span_starts else _CORRECTION_WINDOW_LENGTH
    window = turn.text[max(end - _CORRECTION_WINDOW_LENGTH, 0) : end]
    return bool(
        _CORRECTION.search(window) or (finding.status != "absent" and _WEAK_CORRECTION.search(window))
    )
