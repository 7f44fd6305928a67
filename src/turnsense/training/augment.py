"""Vary the text of a segment as a speech recogniser would. Its labels still hold."""

import re
from dataclasses import replace
from random import Random

from turnsense.config import AugmentationConfig
from turnsense.tasks.examples import DialogueSegment, Example
from turnsense.tasks.text_edits import apply_edits
from turnsense.text.phrase_matcher import FILLERS

_PUNCTUATION = re.compile(r"(?<!\d)[.,:]|[.,:](?!\d)|[?!;\"“”…，。？！、]")
_WORD = re.compile(r"[^\W\d_]{3,}")
_SOUND_CLASSES = ("aeiouy", "bpv", "dt", "cgk", "sz", "mn", "lr", "fv")
_FILLER_PROBABILITY, _LETTER_SWAP_PROBABILITY = 0.03, 0.12  # for each word


def augment_text(segment: DialogueSegment, config: AugmentationConfig, random: Random) -> DialogueSegment:
    if random.random() < config.spoken_probability:
        segment = [_convert_to_speech(example, random) for example in segment]
    if random.random() < config.misspelling_probability:
        segment = [_swap_letters(example, random) for example in segment]
    return segment


def _convert_to_speech(example: Example, random: Random) -> Example:
    example = apply_edits(example, [(*match.span(), "") for match in _PUNCTUATION.finditer(example.text)])
    spans = (span for task_spans in example.spans.values() for span in task_spans)
    inner_offsets = {offset for span in spans for offset in range(span.start + 1, span.end + 1)}
    edits = [
        (word.start(), word.start(), f"{random.choice(FILLERS)} ")
        for word in re.finditer(r"\S+", example.text)
        if word.start() not in inner_offsets and random.random() < _FILLER_PROBABILITY
    ]
    example = apply_edits(example, edits)
    lower_case = example.text.lower()
    return replace(example, text=lower_case) if len(lower_case) == len(example.text) else example


def _swap_letters(example: Example, random: Random) -> Example:
    edits = []
    for word in _WORD.finditer(example.text):
        if random.random() < _LETTER_SWAP_PROBABILITY:
            offset = random.randrange(word.start() + 1, word.end())
            letter = example.text[offset]
            similar_letters = next((letters for letters in _SOUND_CLASSES if letter in letters), letter)
            edits.append((offset, offset + 1, random.choice(similar_letters)))
    return apply_edits(example, edits)
