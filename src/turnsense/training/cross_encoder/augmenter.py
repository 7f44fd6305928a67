"""Corrupt labelled dialogues as speech recognisers and diarisers do."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from turnsense.dialogue import STATUSES, Dialogue
from turnsense.schema import get_speaker_name
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType

NO_FINDING = 1  # bit 0 of a target; bit 1 + i stands for STATUSES[i]
MIN_REQUIRED_CONFIDENCE = 0.75  # a finding with a lower confidence is allowed, but not required
_SWAPPED_TYPES = {SpeakerType.PATIENT: SpeakerType.CLINICIAN, SpeakerType.CLINICIAN: SpeakerType.PATIENT}
_MERGE_PROBABILITIES = (0.0,) * 12 + (0.1, 0.2, 0.3, 0.5, 0.7)  # one is drawn for each dialogue
_PUNCTUATION = re.compile(r"[.,?!;:]+$")
_CONTRACTION = re.compile(r"(?<=\w)(n't)\b")


class Word(NamedTuple):
    text: str
    concept: int | None = None  # the concept that this word helps to name


@dataclass
class LabelledTurn:
    """`targets` maps a concept index to the bit set of its correct outcomes; None if unlabelled."""

    words: list[Word]
    speaker_type: SpeakerType
    targets: dict[int, int] | None = field(default_factory=dict)


def convert_dialogue(
    dialogue: Dialogue, concept_indices: Mapping[str, int], speaker_types: Mapping[str, SpeakerType]
) -> list[LabelledTurn]:
    """Return the turns of `dialogue` as words with targets. `concept_indices` has casefolded keys.

    A clinician's turn may repeat any earlier finding at no cost, because the decoder drops such repeats.
    """
    turns: list[LabelledTurn] = []
    word_spans = [[match.span() for match in re.finditer(r"\S+", turn.text)] for turn in dialogue.turns]
    repeats: dict[int, int] = {}
    for turn, spans in zip(dialogue.turns, word_spans, strict=True):
        speaker_type = speaker_types.get(get_speaker_name(turn), SpeakerType.UNKNOWN)
        targets = dict(repeats) if speaker_type == SpeakerType.CLINICIAN else {}
        words = [Word(turn.text[start:end]) for start, end in spans]
        turns.append(LabelledTurn(words, speaker_type, None if turn.findings is None else targets))
        for finding in turn.findings or ():
            concept = concept_indices[finding.concept.casefold()]
            bit = 2 << STATUSES.index(finding.status)
            is_optional = finding.confidence is not None and finding.confidence < MIN_REQUIRED_CONFIDENCE
            targets[concept] = bit | (targets.get(concept, NO_FINDING) if is_optional else 0)
            repeats[concept] = repeats.get(concept, NO_FINDING) | bit
            for evidence in (finding.evidence or ())[:1]:
                if evidence.start is None or evidence.end is None or not 0 <= evidence.turn < len(turns):
                    continue
                named = turns[evidence.turn].words
                for index, (start, end) in enumerate(word_spans[evidence.turn]):
                    if start < evidence.end and evidence.start < end:
                        named[index] = Word(named[index].text, concept)
    return turns


def augment_turns(turns: list[LabelledTurn], random: Random) -> list[LabelledTurn]:
    """Return a copy of `turns` with randomly merged turns, wrong speaker tags and recogniser-style text."""
    merge_probability = random.choice(_MERGE_PROBABILITIES)
    punctuation_dropout = random.choice((0, 0, 0, 0, 0, 0.5, 1, 1))
    word_dropout = random.choice((0, 0, 0, 0, 0.03))
    splits_contractions = random.random() < 0.15
    tag_error = random.choice(("none",) * 7 + ("swapped", "missing", "random"))
    augmented: list[LabelledTurn] = []
    for turn in turns:
        words = []
        for text, concept in turn.words:
            # Dropping a short word could drop a negation, which would invalidate the label.
            if concept is None and len(text) > 7 and random.random() < word_dropout:
                continue
            if punctuation_dropout and random.random() < punctuation_dropout:
                text = _PUNCTUATION.sub("", text)
            words.append(Word(_CONTRACTION.sub(r" \1", text) if splits_contractions else text, concept))
        speaker_type = turn.speaker_type
        if tag_error == "missing":
            speaker_type = SpeakerType.UNKNOWN
        elif tag_error == "swapped" or (tag_error == "random" and random.random() < 0.3):
            speaker_type = _SWAPPED_TYPES.get(speaker_type, speaker_type)
        copy = LabelledTurn(words, speaker_type, None if turn.targets is None else dict(turn.targets))
        if augmented and random.random() < merge_probability:
            _merge_turns(augmented[-1], copy, random)
        else:
            augmented.append(copy)
    return augmented


def _merge_turns(first: LabelledTurn, second: LabelledTurn, random: Random) -> None:
    """Append `second` to `first`. A later finding replaces an earlier one of the same concept."""
    first.words += second.words
    first.speaker_type = random.choice((first.speaker_type, first.speaker_type, second.speaker_type))
    if first.targets is None or second.targets is None:
        first.targets = None
        return
    for concept, target in second.targets.items():
        earlier = first.targets.get(concept, NO_FINDING)
        if not target & NO_FINDING:
            first.targets[concept] = target
        elif earlier & NO_FINDING:
            first.targets[concept] = earlier | target
