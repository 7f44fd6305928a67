import copy
import json
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, InputError, Slot, Turn
from turnsense.dialogue import from_dict, to_dict
from turnsense.redaction import redact, redact_dialogue
from turnsense.text.placeholders import PLACEHOLDER

PROPERTY_SETTINGS = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)
PHRASES = [
    *[
        "my name is",
        "this is",
        "mister",
        "what is your address",
        "your number",
        "date of birth",
        "my email is",
    ],
    *[
        "amara",
        "Okafor",
        "will",
        "José",
        "s m i t h",
        "four",
        "one five",
        "oh",
        "double",
        "to",
        "415",
        "0132",
    ],
    *[
        "mill",
        "road",
        "in",
        "at",
        "dot",
        "com",
        "a@b.org",
        "july",
        "fourth",
        "1976",
        "dollars",
        "okay",
        "and",
    ],
    *["[noise]", "[NAME_1]", "[PHONE_7]", ",", ".", "-", "?", "(", "+", "'s", "😀", "İ", "²", "٣", "\n"],
    *["\u2011", "\u202a", "\xa0"],
]
texts = st.lists(st.sampled_from(PHRASES) | st.text(max_size=3), max_size=9).map(" ".join)


@st.composite
def generate_turn(draw):
    text = draw(texts)
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = draw(st.lists(offsets, max_size=3)) if text else []
    slots = [
        Slot(draw(st.sampled_from(["item", "secret"])), start, end, text[start:end]) for start, end in spans
    ]
    return Turn(
        text,
        draw(st.sampled_from(["agent", "caller", "Amara Okafor", "+1 415 555 0132", None])),
        slots=slots,
        state={slot.name: slot.text for slot in slots},
        extra=draw(
            st.sampled_from([{}, {"words": [{"word": word} for word in text.split()]}, {"raw": text}])
        ),
    )


dialogues = st.builds(
    Dialogue,
    st.lists(generate_turn(), max_size=5),
    id=texts,
    meta=st.dictionaries(
        st.sampled_from(["note", "phone", "agent", "address", "first_name"]), texts, max_size=2
    ),
)


@PROPERTY_SETTINGS
@given(dialogues, st.sampled_from([(), ("secret",)]))
def test_second_redaction_changes_nothing(dialogue, slots):
    original = copy.deepcopy(dialogue)
    redacted = redact_dialogue(dialogue, slots)
    assert redact_dialogue(redacted, slots) == redacted
    assert dialogue == original


@PROPERTY_SETTINGS
@given(dialogues, st.sampled_from([(), ("secret",)]))
def test_slot_offsets_select_the_same_text_or_its_placeholder(dialogue, slots):
    for original, turn in zip(dialogue.turns, redact_dialogue(dialogue, slots).turns, strict=True):
        for original_slot, slot in zip(original.slots, turn.slots, strict=True):
            assert slot.text == turn.text[slot.start : slot.end]
            assert slot.text == original_slot.text or PLACEHOLDER.search(slot.text)


@PROPERTY_SETTINGS
@given(
    st.sampled_from(["Amara Okafor", "Zhiwei Xiong", "Søren Kjeldsen", "Priyanka Venkataraman"]),
    st.from_regex(r"[2-9][0-9]{2}-[2-9][0-9]{2}-[0-9]{3}[1-9]", fullmatch=True),
    st.sampled_from([str, str.lower, str.upper]),
)
def test_no_field_keeps_a_copy(name, phone, convert_case):
    text = convert_case(f"Hi, my name is {name}, on {phone}. I have had a cough")
    digits = phone.replace("-", "")

    def create_span(part):
        start = text.index(convert_case(part))
        return {"start": start, "end": start + len(part), "text": convert_case(part)}

    evidence = [{"turn": 0, "start": 0, "end": len(text), "text": text}, {"turn": 0, "text": text}]
    finding = {"concept": "cough", "status": "present", "evidence": evidence}
    finding["attributes"] = [{"type": "site", "turn": 0, **create_span("cough")}]
    turn = {
        "text": text,
        "speaker": name,
        "slots": [{"name": "person", "value": name.title(), "note": name, **create_span(name)}],
        "rejected_slots": [{"name": "count", "value": int(digits), **create_span(phone)}],
        "entities": [{"type": "phone", "value": f"+1{digits}", "candidates": [digits], **create_span(phone)}],
        "findings": [finding],
        "labels": {"owner": name},
        "words": [{"word": word, "start": 0.5} for word in text.split()],
        "tokens": [name[:3], name[3:]],
    }
    later_turn = {
        "text": "Noted.",
        "state": {"person": name, "contacts": [phone]},
        "state_details": {"contacts": {"turn": 0, "value": f"+1{digits}"}},
    }
    data = {
        "id": f"{name.replace(' ', '_')}-{digits}",
        "turns": [turn, later_turn],
        "meta": {"file": f"{name.replace(' ', '')}.wav", "line": int(digits), name: ["+1 " + phone]},
        "findings": [finding],
        "history": [{"category": "family", "text": name, "status": "present", "evidence": evidence}],
        "lexicon": {"lookups": {"person": [name]}},
        "summary": f"The caller {name} left {phone}.",
    }
    redacted = redact_dialogue(from_dict(data))
    output = json.dumps(to_dict(redacted), ensure_ascii=False).lower()
    assert [part for part in (*name.lower().split(), phone[4:], digits[3:]) if part in output] == []
    attribute = redacted.findings[0].attributes[0]
    assert redacted.turns[0].text[attribute.start : attribute.end] == convert_case("cough")
    assert redacted.findings[0].evidence[0].text == redacted.turns[0].text


def test_fields_with_personal_keys_are_replaced_without_a_mention():
    meta = {
        "customerName": "Li Na",
        "ANI": 4155550132,
        "dob": "1976-07-04",
        "agent": "Bongani",
        "notes": "from Dr. Abubakar today",
    }
    unchanged_fields = {
        "queue": "billing",
        "date": "2026-03-14",
        "call": 20260314001,
        "user": "user_17",
        "name": "action_listen",
    }
    redacted = redact_dialogue(Dialogue([Turn("hello")], "call-1", meta | unchanged_fields))
    assert redacted.id == "call-1"
    assert redacted.meta == unchanged_fields | {
        "customerName": "[NAME_1]",
        "ANI": "[PHONE_1]",
        "dob": "[BIRTH_DATE_1]",
        "agent": "[NAME_2]",
        "notes": "from Dr. [NAME_3] today",
    }


def test_named_speakers_are_replaced_and_stay_distinct():
    roles = [
        "agent",
        "Customer",
        "SPEAKER_00",
        "spk_1",
        "A",
        "Doctor",
        "Interviewer",
        "Support Agent",
        "患者",
    ]
    speakers = ["Ann Lee", "Ann", "Dr. Brown", "ann@example.org", "+44 7700 900123", *roles]
    turns = redact_dialogue(Dialogue([Turn("okay", speaker) for speaker in speakers])).turns
    assert [turn.speaker for turn in turns] == [
        "[NAME_1]",
        "[NAME_2]",
        "Dr. [NAME_3]",
        "[EMAIL_1]",
        "[PHONE_1]",
        *roles,
    ]


def test_categorical_label_and_key_that_contain_a_name_word_are_kept():
    labels, meta = {"reason": "pay bill"}, {"bill": 40, "Bill Smith": "caller", "owner": "Maria Fernandez"}
    redacted = redact_dialogue(Dialogue([Turn("my name is bill smith")], meta=meta, labels=labels))
    assert (redacted.labels, redacted.meta) == (
        labels,
        {"bill": 40, "[NAME_2]": "caller", "owner": "[NAME_1]"},
    )


def test_word_list_of_the_whole_dialogue_loses_spoken_digits():
    turn = Turn("my pin is four eight two one")
    meta = {"items": [{"content": word} for word in turn.text.split()], "priority": "one"}
    redacted = redact_dialogue(Dialogue([turn], meta=meta)).meta
    assert [item["content"] for item in redacted["items"]] == ["my", "pin", "is", *["[NUMBER_1]"] * 4]
    assert redacted["priority"] == "one"


def test_redacted_ids_stay_distinct():
    first, second = redact(
        Dialogue([Turn(f"my name is {name}", start=start)], name)
        for name, start in [("amara", 1), ("tuan", 2)]
    )
    assert first.id.startswith("[NAME_1]-") and first.id != second.id


def test_word_timings_keep_their_times_and_public_words():
    words = [
        {"word": word, "start": index} for index, word in enumerate(["pin", "four", "eight", "two", "one"])
    ]
    turn = redact_dialogue(Dialogue([Turn("PIN 4821", extra={"words": words, "tokens": [7, 9]})])).turns[0]
    assert turn.extra == {
        "words": [words[0], *({"word": "[NUMBER_1]", "start": index} for index in range(1, 5))]
    }


def test_state_value_that_equals_a_spoken_digit_is_kept():
    turns = [
        Turn("for two", slots=[Slot("seats", 4, 7, value=2)]),
        Turn("my number is two", state={"seats": "two"}),
    ]
    redacted = redact_dialogue(Dialogue(turns)).turns
    assert (redacted[0].slots[0].value, redacted[1].text, redacted[1].state) == (
        2,
        "my number is [PHONE_1]",
        {"seats": "two"},
    )


def test_selected_slots_are_replaced_in_repeats_and_state():
    turns = [
        Turn("I work at Acme Tools", slots=[Slot("employer", 10, 20)]),
        Turn("acme tools?", state={"employer": "Acme Tools"}),
    ]
    first, second = next(redact([Dialogue(turns)], slots=["employer"])).turns
    assert (first.text, second.text, second.state) == (
        "I work at [EMPLOYER_1]",
        "[EMPLOYER_1]?",
        {"employer": "[EMPLOYER_1]"},
    )


def test_numbering_continues_after_existing_placeholders():
    turns = [Turn("my name is [NAME_1]", "agent"), Turn("my name is amara", "caller")]
    assert redact_dialogue(Dialogue(turns)).turns[1].text == "my name is [NAME_2]"


def test_dict_is_rejected():
    with pytest.raises(InputError, match="Expected Dialogue objects"):
        list(redact([{"turns": []}]))


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("-", "\N{NON-BREAKING HYPHEN}").replace(" ", "\xa0"),
        lambda text: text.replace("-", "\N{EN DASH}"),
        lambda text: text.replace(" ", " \N{ZERO WIDTH SPACE}"),
        lambda text: re.sub(r"\+?\d[\d -]*\d", lambda match: f"\u202a{match[0]}\u202c", text),
        lambda text: re.sub(r"\+?\d[\d -]*\d", r"**\g<0>**", text),
    ],
)
def test_typographic_characters_hide_no_personal_data(retype):
    texts = ["call 555-0132 please", "my account number is 12-34-56 87654321", "born 14-03-1976"]
    turns = [Turn(retype(text), retype("+1 415-555-0199")) for text in [*texts, "it's spelled S-M-I-T-H"]]
    redacted = redact_dialogue(Dialogue(turns, meta={"note": retype("415-555-0177")}))
    output = PLACEHOLDER.sub("", json.dumps(to_dict(redacted), ensure_ascii=False))
    assert re.findall(r"\d+|[A-Z]", output) == []
