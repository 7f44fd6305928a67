"""Read the starter's training dialogues from a data directory, without any text of the test visits."""

import gzip
import json
import re
from pathlib import Path
from typing import NamedTuple

from turnsense.dialogue import Dialogue, Finding, Status, Turn, from_dict

LABELS_PATH = Path(__file__).with_name("labels.json")
EXCHANGES_PATH = Path(__file__).with_name("exchanges.txt")
_STATUSES: dict[str, Status] = {"+": "present", "-": "absent", "?": "uncertain"}
_SPEAKERS = {"D": "doctor", "P": "patient"}
_SHINGLE_WORD_COUNT = 6
_MAX_SHARED_FRACTION = 0.2


class Corpus(NamedTuple):
    consultations: list[Dialogue]  # labelled for the concepts of consultations/concepts.yml only
    reviewed: list[Dialogue]  # labelled for all concepts, by `LABELS_PATH`
    unlabelled: list[Dialogue]
    exchanges: list[Dialogue]  # model-written, and labelled for all concepts


def read_dialogues(path: Path) -> list[Dialogue]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [from_dict(json.loads(line)) for line in lines]


def is_test_visit(visit: Dialogue) -> bool:
    return int(str(visit.id)[-1]) % 2 == 1


def read_corpus(data_directory: Path) -> Corpus:
    """The visits also occur in consultations/unlabelled under other ids, so they are matched by text."""
    visits = []
    for name in ("aci", "aci-asr", "mts"):
        for visit in read_dialogues(data_directory / "visits" / f"{name}.jsonl.gz"):
            if name != "aci-asr" or visit.meta["subset"] == "virtscribe" or is_test_visit(visit):
                visit.id = f"{name}/{visit.id}"
                visits.append(visit)
    test_shingles = set().union(*(_compute_shingles(visit) for visit in visits if is_test_visit(visit)))
    visit_shingles = set().union(*map(_compute_shingles, visits))
    unlabelled = read_dialogues(data_directory / "consultations" / "unlabelled.jsonl.gz")
    dialogues = [visit for visit in visits if not _is_duplicate(visit, test_shingles)]
    dialogues += [dialogue for dialogue in unlabelled if not _is_duplicate(dialogue, visit_shingles)]
    consultations = read_dialogues(data_directory / "consultations" / "train.jsonl.gz")
    consultation_ids = {dialogue.id for dialogue in consultations}
    labels = json.loads(LABELS_PATH.read_text("utf-8"))
    reviewed = [
        _apply_labels(dialogue, labels[dialogue.id]) for dialogue in dialogues if dialogue.id in labels
    ]
    excluded_ids = {*labels, *consultation_ids}
    unlabelled = [item for item in dialogues if item.id not in excluded_ids]
    exchanges = list(map(_parse_exchange, EXCHANGES_PATH.read_text("utf-8").splitlines()))
    return Corpus(consultations, reviewed, unlabelled, exchanges)


def _parse_exchange(line: str) -> Dialogue:
    """Parse a line such as "D: Any fever? | P: No. {-fever}"."""
    turns = []
    for part in line.split(" | "):
        text, _, labels = part[3:].removesuffix("}").partition(" {")
        turns.append(Turn(text, _SPEAKERS[part[0]], findings=_parse_findings(labels)))
    return Dialogue(turns)


def _apply_labels(dialogue: Dialogue, labels: dict[str, str]) -> Dialogue:
    """`labels` maps a turn index to its findings. Other turns have none."""
    for index, turn in enumerate(dialogue.turns):
        turn.findings = _parse_findings(labels.get(str(index), ""))
    return dialogue


def _parse_findings(labels: str) -> list[Finding]:
    """Parse "+fever,-cough,?rash". A finding followed by "~" is acceptable, but not required."""
    return [
        Finding(item[1:].removesuffix("~"), _STATUSES[item[0]], 0.5 if item.endswith("~") else None)
        for item in filter(None, labels.split(","))
    ]


def _compute_shingles(dialogue: Dialogue) -> set[tuple[str, ...]]:
    text = " ".join(turn.text for turn in dialogue.turns).casefold().replace(" n't", "n't")
    words = re.findall(r"[a-z0-9]+", text)
    starts = range(max(len(words) - _SHINGLE_WORD_COUNT + 1, 1))
    return {tuple(words[start : start + _SHINGLE_WORD_COUNT]) for start in starts}


def _is_duplicate(dialogue: Dialogue, other_shingles: set[tuple[str, ...]]) -> bool:
    shingles = _compute_shingles(dialogue)
    return len(shingles & other_shingles) > _MAX_SHARED_FRACTION * len(shingles)
