import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import UNSET

from turnsense.dialogue import (
    STATUSES,
    Attribute,
    Dialogue,
    Entity,
    Evidence,
    Finding,
    HistoryEntry,
    LabelDetail,
    Slot,
    StateDetail,
    Turn,
)
from turnsense.errors import InputError
from turnsense.formats import read, write

quick_settings = settings(
    max_examples=int(os.environ.get("EXAMPLES", 30)), derandomize=True, deadline=None, database=None
)

SPECIAL_STRINGS = [
    *"aA 1,;=:\"'\n\r\t[](){}-#\\🙂成\u0301\u2028\x00\x85",
    "_x000D_",
    "§",
    "§0:0:1;",
    "§#",
    "Ana",
    "ANA",
    "1234",
    "(none)",
    "text",
    "null",
]
texts = st.lists(st.sampled_from(SPECIAL_STRINGS), max_size=6).map("".join) | st.text(max_size=8)
names = st.sampled_from(["city", "a.b", "faq/hours", "yes", "007", "Zoë", "a:b"])
scalars = texts | st.sampled_from([-9, 0, 1, 1234]) | st.booleans() | st.floats(-9, 9)
values = scalars | st.none() | st.lists(scalars, max_size=2) | st.dictionaries(texts, scalars, max_size=2)
keys = st.sampled_from(["queue", "label", "time", "turn", "id", "meta.a", "extra", "Speaker", " x", "=y"])
extras = st.dictionaries(keys, values, max_size=2)
times = st.none() | st.floats(0, 1e5).map(lambda seconds: round(seconds, 3))
labels = st.none() | st.dictionaries(names, st.none() | scalars, max_size=2)
label_details = st.sampled_from([None, {"city": LabelDetail(0.5, [0])}])
confidences = st.sampled_from([None, 0.0, 0.25, 1.0])


@st.composite
def draw_slots(draw, text):
    offsets = sorted(draw(st.sets(st.integers(0, len(text)), max_size=4)))
    return [
        Slot(draw(names), start, end, role=draw(st.none() | names), value=draw(st.none() | names))
        for start, end in zip(offsets[::2], offsets[1::2], strict=False)
    ]


@st.composite
def draw_turn(draw):
    text = draw(texts)
    findings = st.builds(
        Finding,
        names,
        st.sampled_from(STATUSES),
        confidences,
        st.sampled_from([None, [Evidence(0)]]),
        st.sampled_from([None, [Attribute("side", 0, 0, 0, "")]]),
        st.none() | st.booleans(),
    )
    entities = st.builds(Entity, names, st.just(0), st.just(len(text)), st.just(text), values)
    return Turn(
        text,
        draw(st.none() | texts),
        draw(times),
        draw(times),
        speaker_role=draw(st.none() | names),
        intent=draw(st.sampled_from([UNSET, None]) | names),
        confidence=draw(confidences),
        intent_changed=draw(st.none() | st.booleans()),
        slots=draw(st.none() | draw_slots(text)),
        state=draw(st.none() | st.dictionaries(names, scalars | st.lists(texts, max_size=2), max_size=2)),
        state_details=draw(st.sampled_from([None, {"city": StateDetail(0, 2)}])),
        findings=draw(st.none() | st.lists(findings, max_size=2)),
        intents=draw(st.none() | st.lists(names | texts, max_size=2)),
        intent_confidences=draw(st.sampled_from([None, {"yes": 0.5}])),
        rejected_slots=draw(st.none() | draw_slots(text)),
        entities=draw(st.none() | st.lists(entities, max_size=1 if text else 0)),
        labels=draw(labels),
        label_details=draw(label_details),
        extra=draw(extras),
    )


dialogue_strategy = st.builds(
    Dialogue,
    st.lists(draw_turn(), min_size=1, max_size=3),
    st.none() | st.integers(0, 2) | texts,
    st.none() | extras,
    findings=st.sampled_from([None, [Finding("fever", "absent", conflict=True)]]),
    history=st.none()
    | st.lists(st.builds(HistoryEntry, st.just("allergy"), texts, st.just("present")), max_size=1),
    labels=labels,
    label_details=label_details,
    extra=st.dictionaries(st.sampled_from(["split", "text"]), values, max_size=1),
)


def write_and_read(dialogues, name, format=None):
    with tempfile.TemporaryDirectory() as directory:
        write(dialogues, Path(directory, name), format=format)
        return list(read(Path(directory, name)))


@quick_settings
@given(st.lists(dialogue_strategy, max_size=3))
def test_dialogues_round_trip(dialogues):
    # Generating the dialogues takes longer than writing them, so all formats share the examples.
    for name in ("a.jsonl.gz", "a.json", "a.csv", "a.tsv", "a.xlsx", "a.parquet"):
        assert write_and_read(dialogues, name) == dialogues, name
    assert write_and_read(dialogues, "a.json", "label-studio") == dialogues


@quick_settings
@given(st.data(), texts, st.none() | names)
def test_rasa_example_round_trips_or_is_omitted(data, middle, intent):
    text = f"a{middle}z"
    example = Dialogue([Turn(text, "user", intent=intent, slots=data.draw(draw_slots(text)))])
    dialogues = [dialogue for dialogue in write_and_read([example], "a.yml") if dialogue.turns]
    assert dialogues == [example] or (not dialogues and set(text) & set("[]"))


@pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parent / "samples").iterdir()), ids=lambda path: path.name
)
@quick_settings
@given(st.data())
def test_damaged_file_is_read_or_error_names_it(sample, data):
    text = sample.read_text("utf-8")
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(texts) + text[start + data.draw(st.integers(0, 30)) :]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, sample.name).write_bytes(damaged.encode())
        try:
            write(read(Path(directory, sample.name)), Path(directory, "out.jsonl"))
        except InputError as error:
            assert sample.name in str(error)
