"""A simulated teacher: copy a labelled file, and corrupt a fraction of its intents and slots.

A corrupted turn gets another intent of the file. A corrupted slot is removed, renamed, or resized by one
word. Errors are independent, whereas those of a real LLM repeat on similar texts.
"""

import argparse
import re
from pathlib import Path
from random import Random

import derived

from turnsense.dialogue import LLM_MODEL_KEY

CORRUPTED_FRACTION = 0.15


def corrupt_labels(dialogues, fraction=CORRUPTED_FRACTION, seed=0):
    """Return `dialogues`, in their JSON form, with each label changed with probability `fraction`."""
    dialogues, random = list(dialogues), Random(seed)
    turns = [turn for dialogue in dialogues for turn in dialogue["turns"]]
    intents = sorted({turn["intent"] for turn in turns if "intent" in turn}, key=str)
    slot_names = sorted({slot["name"] for turn in turns for slot in turn.get("slots", ())})
    for turn in turns:
        if "intent" in turn and len(intents) > 1 and random.random() < fraction:
            turn["intent"] = random.choice([intent for intent in intents if intent != turn["intent"]])
        for slot in list(turn.get("slots", ())):
            if random.random() < fraction:
                _corrupt_slot(slot, turn, slot_names, random)
    return [dialogue | {LLM_MODEL_KEY: "simulated"} for dialogue in dialogues]


def _corrupt_slot(slot, turn, slot_names, random):
    """Remove `slot` from `turn`, or replace it with a renamed or a resized one, with equal probability."""
    turn["slots"].remove(slot)
    name, start, end = slot["name"], slot["start"], slot["end"]
    renamed = [(other, start, end) for other in slot_names if other != name]
    resized = [
        (name, *span)
        for span in _list_resized_spans(turn["text"], start, end)
        if all(other["end"] <= span[0] or span[1] <= other["start"] for other in turn["slots"])
    ]
    if candidates := random.choice([[], renamed, resized]):
        turn["slots"].append(dict(zip(("name", "start", "end"), random.choice(candidates), strict=True)))
        turn["slots"].sort(key=lambda slot: slot["start"])


def _list_resized_spans(text, start, end):
    """Return the spans that have one word more or one word less at either end."""
    words = list(re.finditer(r"\w+", text))
    starts, ends = [word.start() for word in words], [word.end() for word in words]
    new_starts = [offset for offset in starts if offset < start][-1:]
    new_starts += [offset for offset in starts if start < offset < end][:1]
    new_ends = [offset for offset in ends if start < offset < end][-1:]
    new_ends += [offset for offset in ends if offset > end][:1]
    return [(offset, end) for offset in new_starts] + [(start, offset) for offset in new_ends]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path, help="a .jsonl file")
    parser.add_argument("--fraction", type=float, default=CORRUPTED_FRACTION)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dialogues = corrupt_labels(derived.read_dialogues(options.input), options.fraction, options.seed)
    derived.write_dialogues(dialogues, options.output)


if __name__ == "__main__":
    main()
