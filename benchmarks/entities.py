"""Measure the speed of entity extraction, and the agreement of slot values with NLU++'s labels."""

import argparse
import json
import time
from collections import Counter
from datetime import date, datetime

from measure import get_conditions
from models import Workspace

import turnsense
from turnsense.entities import Normaliser, extract_entities
from turnsense.entities.matcher import find_matches

REFERENCE_TIME = datetime(2022, 3, 15, 9)  # that of the labels
VALUE_TYPES = {"amount_of_money": "number", "number": "number"} | {
    f"{value_type}{suffix}": value_type for value_type in ("date", "time") for suffix in ("", "_from", "_to")
}


def measure_turns_per_second(path):
    texts = [turn.text for dialogue in turnsense.read(path) for turn in dialogue.turns]
    extract_entities("1")  # builds the grammar
    started = time.process_time()
    for text in texts:
        find_matches.cache_clear()  # so that a repeated turn is parsed again
        extract_entities(text, REFERENCE_TIME)
    return round(len(texts) / (time.process_time() - started))


def convert_label(label):
    if not isinstance(label, dict):
        return float(label)
    if "year" in label:
        return date(label["year"], label["month"], label["day"]).isoformat()
    return f"{label['hour']:02}:{label['minute']:02}" if "hour" in label else label["amount"]


def count_agreement(path):
    """Normalise each labelled span, and count the values that are equal, different or left as text."""
    normaliser, counts = Normaliser(VALUE_TYPES, {}), Counter()
    for turn in (turn for dialogue in turnsense.read(path) for turn in dialogue.turns):
        for slot in turn.slots:
            if slot.name in VALUE_TYPES and (label := slot.extra.get("gold_value")) not in (
                None,
                "ambiguous",
            ):
                value = normaliser.normalise_span(slot.name, turn.text, slot.start, slot.end, REFERENCE_TIME)
                is_text = value == turn.text[slot.start : slot.end]
                outcome = "equal" if value == convert_label(label) else "text" if is_text else "different"
                counts[f"{VALUE_TYPES[slot.name]}_{outcome}"] += 1
    return dict(sorted(counts.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Workspace.add_options(parser)
    workspace = Workspace.from_options(parser.parse_args())
    names = ("calls/test", "services/test", "nlupp-banking/test", "restaurants8k/test")
    speeds = {name: measure_turns_per_second(workspace.get_data_path(name)) for name in names}
    agreement = count_agreement(workspace.get_data_path("nlupp-banking/test"))
    print(json.dumps({"turns_per_second": speeds, "agreement": agreement} | get_conditions()))


if __name__ == "__main__":
    main()
