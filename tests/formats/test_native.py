import json

import msgspec
import pytest

from turnsense.dialogue import Dialogue, Slot, Turn, to_dict
from turnsense.errors import InputError
from turnsense.formats import write

VALID_LINE = '{"turns": [{"text": "Hello"}]}\n'


def build_line_with_slot(**slot):
    return json.dumps({"turns": [{"text": "🙂 to Oslo", "slots": [{"name": "city", **slot}]}]})


def test_unknown_keys_pass_through_at_every_level(load_dialogues):
    slot = {"name": "city", "start": 0, "end": 4, "by": "me"}
    data = {"extra": 1, "turns": [{"text": "Oslo", "mood": {"a": [1]}, "intent": None, "slots": [slot]}]}
    assert [to_dict(dialogue) for dialogue in load_dialogues("a.jsonl", json.dumps(data))] == [data]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (build_line_with_slot(start=6, end=10), "from 6 to 10 in a text of 9"),
        (build_line_with_slot(start=-1, end=3), "from -1 to 3"),
        (build_line_with_slot(start=3, end=3), "from 3 to 3"),
        (build_line_with_slot(start=4, end=8, text="Oslo"), "not what the turn has"),
        ('{"turns": [{"text": "x", "findings": [{"concept": "a", "status": "no"}]}]}', "present, absent"),
        ('{"turns": [{"speaker": "user"}]}', "required field `text`"),
        ('{"turns": [{"text": "x", "start": NaN}]}', "no NaN"),
        ('{"turns": [{"text": "x", "start": "NaN"}]}', "not a finite number"),
        ('{"turns": [{"text": "cut \\ud83d"}]}', "half of a surrogate pair"),
        ('{"turns": [{"text": "x"},]}', "trailing comma"),
        ('{"turns": [{"text": "x', "not valid JSON"),
        ("42", "Expected a JSON object"),
    ],
)
def test_bad_line_is_reported_and_skippable(load_dialogues, line, message):
    with pytest.raises(InputError, match=rf"a\.jsonl, line 3: .*{message}"):
        load_dialogues("a.jsonl", f"{VALID_LINE}\n{line}\n{VALID_LINE}")
    errors = []
    assert len(load_dialogues("a.jsonl", f"{line}\n{VALID_LINE}{VALID_LINE}", on_bad=errors.append)) == 2
    assert len(errors) == 1


def test_check_offsets_false_accepts_invalid_offsets(load_dialogues):
    (dialogue,) = load_dialogues("a.jsonl", build_line_with_slot(start=6, end=10), check_offsets=False)
    assert dialogue.turns[0].slots == [Slot("city", 6, 10)]


def test_float_offsets_are_accepted(load_dialogues):
    (dialogue,) = load_dialogues("a.jsonl", build_line_with_slot(start=5.0, end=9.0))
    assert dialogue.turns[0].slots == [Slot("city", 5, 9)]


@pytest.mark.parametrize("layout", ["[{0},\n{0}]", "{1}\n{1}", "\ufeff{0}\n\ufeff{0}"])
def test_lists_indented_values_and_concatenated_files_are_read(load_dialogues, layout):
    text = layout.format(VALID_LINE.strip(), json.dumps(json.loads(VALID_LINE), indent=2))
    assert load_dialogues("a.json", text) == load_dialogues("b.jsonl", VALID_LINE * 2)


def test_syntax_error_in_indented_file_names_line(load_dialogues):
    with pytest.raises(InputError, match="line 4: This is not valid JSON"):
        load_dialogues("a.json", '\n{\n"turns": [\n{"text": oops}\n]}')


def test_long_dialogue_is_encoded_like_short_one(tmp_path):
    long_dialogue = Dialogue(
        [Turn(f"[{number}]", extra={"a": [1]}) for number in range(1001)], "[a]", extra={"b": []}
    )
    write([long_dialogue, long_dialogue], tmp_path / "long.jsonl")
    assert (tmp_path / "long.jsonl").read_bytes() == (msgspec.json.encode(to_dict(long_dialogue)) + b"\n") * 2
