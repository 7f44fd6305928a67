import copy
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnsense
from turnsense import Dialogue, InputError, Turn
from turnsense.dialogue import to_dict
from turnsense.findings.synthetic.generator import generate_dialogues
from turnsense.tasks.history.reconciliation import MAX_STATEMENT_COUNT


def get_labels(turn):
    """Everything but confidences, whose last digit may round either way."""
    return json.loads(
        json.dumps(to_dict(turn)),
        object_hook=lambda item: {k: v for k, v in item.items() if k not in ("confidence", "runners_up")},
    )


@pytest.fixture(params=["sample", "assistant", "findings"])
def model_and_data(request, sample, assistant_dialogues):
    model = request.getfixturevalue(f"{request.param}_model")
    data = {"sample": sample, "assistant": assistant_dialogues}.get(request.param)
    return model, data or generate_dialogues(model.card.concepts, 12, seed=12345)


def test_live_and_batch_agree_whatever_else_is_in_the_batch(model_and_data):
    model, data = model_and_data
    stream = Dialogue([turn for dialogue in data[:12] for turn in dialogue.turns])
    batch = list(model.tag([*data, stream]))[-1].turns
    chat = model.conversation()
    live = [chat.add(turn.speaker, turn.text) for turn in stream.turns]
    assert list(map(get_labels, live)) == list(map(get_labels, batch))
    assert [turn.confidence or 0 for turn in live] == pytest.approx(
        [turn.confidence or 0 for turn in batch], abs=2e-4
    )


def test_gold_labels_are_never_read_or_changed(model_and_data):
    model, data = model_and_data
    original = copy.deepcopy(data)
    unlabelled = [Dialogue([turn.unlabelled() for turn in dialogue.turns]) for dialogue in data]
    assert [item.turns for item in model.tag(data)] == [item.turns for item in model.tag(unlabelled)]
    assert data == original


def test_resumed_conversation_equals_uninterrupted_one(model_and_data):
    model, data = model_and_data
    uninterrupted, saved = model.conversation(), model.conversation().save()
    for turn in (turn for dialogue in data[:3] for turn in dialogue.turns):
        resumed = model.resume(saved)
        assert resumed.add(turn.speaker, turn.text) == uninterrupted.add(turn.speaker, turn.text)
        saved = resumed.save()


def test_saved_conversation_has_a_bounded_size(model_and_data):
    model, data = model_and_data
    chat, sizes = model.conversation(), []
    for _ in range(2 * MAX_STATEMENT_COUNT):  # the history keeps this many statements of each entry
        for turn in (turn for dialogue in data[:3] for turn in dialogue.turns):
            chat.add(turn.speaker, turn.text)
        sizes.append(len(chat.save()))
    assert sizes[-1] < 1.02 * sizes[MAX_STATEMENT_COUNT]


def test_renamed_speakers_get_their_roles(model_and_data):
    model, data = model_and_data
    min_accuracy = 0.98
    if model.card.concepts:  # most generated consultations have under five turns, which give little evidence
        data, min_accuracy = generate_dialogues(model.card.concepts, 60, seed=12345), 0.93
    names = dict(zip(model.card.speakers, ["SPEAKER_01", "SPEAKER_00"], strict=True))
    renamed = [Dialogue([Turn(turn.text, names[turn.speaker]) for turn in item.turns]) for item in data]
    are_correct = [
        names[turn.speaker_role] == turn.speaker for item in model.tag(renamed) for turn in item.turns
    ]
    assert sum(are_correct) >= min_accuracy * len(are_correct)


def test_names_match_in_any_case_and_the_mapping_overrides_them(sample_model):
    chat = sample_model.conversation({"Ana": "Agent"})
    assert chat.add("USER ", "fly to Oslo").intent == "book_flight"
    assert chat.add("User 2", "fly to Oslo").speaker_role == "user"
    turn = chat.add("ana", "I want to fly to Oslo")
    assert (turn.speaker_role, turn.slots) == ("agent", None)
    with pytest.raises(InputError, match="user, agent"):
        sample_model.tag([], speakers={"Ana": "nurse"})


def test_turns_without_speakers_get_roles(sample_model):
    chat = sample_model.conversation()
    roles = [chat.add(None, text).speaker_role for text in ("I want to send money to Ana", "How much?", "40")]
    assert roles == ["user", "agent", "user"]


PIECES = [
    "fly to ",
    "send ",
    "Oslo",
    "Ana",
    "$25",
    "  ",
    "\n",
    "🙂",
    "e\u0301",
    "成都",
    "?",
    "[SEP]",
    "İ",
    "\u200b",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_offsets_give_the_slots_text(sample_model, text):
    last_end = 0
    for slot in sample_model.conversation().add("user", text).slots:
        assert last_end <= slot.start < slot.end <= len(text)
        assert text[slot.start : slot.end] == slot.text == slot.text.strip()
        last_end = slot.end


def test_a_turn_longer_than_the_window_is_read_whole(sample_model, findings_model):
    text = "I need a flight to Oslo. " * 80
    slots = sample_model.conversation().add("user", text).slots
    assert len(slots) >= 72 and slots[-1].start > len(text) - 60
    turn = findings_model.conversation().add(
        "patient", "I went to work as usual. " * 80 + "I have a headache."
    )
    assert [(finding.concept, finding.evidence[0].text) for finding in turn.findings] == [
        ("headache", "headache")
    ]


def test_a_stream_changes_subject_without_boundaries(sample_model, sample):
    stream = Dialogue([turn for dialogue in 3 * sample for turn in dialogue.turns])
    scores = turnsense.evaluate(sample_model, [stream]).scores
    assert scores["intent_accuracy"] > 95 and scores["intent_change_f1"] > 90


def test_tagging_is_lazy_and_keeps_order_and_unknown_keys(sample_model):
    endless = (Dialogue([Turn("hi", "user", extra={"x": n})] * (n % 2), id=n) for n in count())
    tagged = list(islice(sample_model.tag(endless), 4))
    assert [(item.id, [turn.extra for turn in item.turns]) for item in tagged] == [
        (0, []),
        (1, [{"x": 1}]),
        (2, []),
        (3, [{"x": 3}]),
    ]


def test_threads_share_a_model(sample_model, sample):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: list(sample_model.tag(sample[:20])), range(4)))
    assert all(result == results[0] for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_tags_and_exits(sample_model_path):
    script = (
        "import os, sys, turnsense; model = turnsense.load(sys.argv[1]); child = os.fork();"
        "os.wait() if child else print(model.conversation().add('user', 'fly to Oslo').intent)"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, sample_model_path], capture_output=True, timeout=120
    )
    assert result.stdout == b"book_flight\n"


def test_relative_dates_count_from_the_callers_time(sample_model):
    def day(**options):
        meta = options.pop("meta", None)
        dialogue = Dialogue([Turn("Can you move my appointment to Tuesday?", "user")], meta=meta)
        return next(sample_model.tag(dialogue, **options)).turns[0].slots[0].value

    assert [day(), day(now=datetime(2030, 1, 6)), day(meta={"date": "2030-01-13"})] == [
        "Tuesday",
        "2030-01-08",
        "2030-01-15",
    ]


@pytest.mark.parametrize("now", ["2030-01-06", "2030-01-06T10:00", date(2030, 1, 6)])
def test_now_may_be_a_date_or_a_string(sample_model, now):
    turn = sample_model.conversation(now=now).add("user", "Can you move my appointment to Tuesday?")
    assert turn.slots[0].value == "2030-01-08"
    with pytest.raises(InputError, match="2026-03-1"):
        sample_model.tag([], now="soon")


@pytest.mark.parametrize("name", ["caller", "Customer", "CLIENT", "patient 2"])
def test_customer_names_never_get_the_agent_role(sample_model, name):
    assert sample_model.conversation().add(name, "How can I help you today?").speaker_role == "user"


def test_markers_change_no_label(sample_model):
    texts = [("user", "I want to send money to"), ("agent", "mm hmm"), ("user", "Ana")]
    marked = [("agent", "[noise]"), ("user", "<unk> I want to (laughs) send money to"), *texts[1:]]
    plain, noisy = (
        next(sample_model.tag(Dialogue([Turn(text, name) for name, text in item]))).turns
        for item in (texts, marked)
    )
    assert noisy[0] == Turn("[noise]", "agent")
    assert noisy[-1].state == plain[-1].state == {"payee": "Ana"}
    assert [turn.confidence for turn in noisy[1:]] == [turn.confidence for turn in plain]


def test_tagging_needs_no_torch_and_leaves_no_telemetry(sample_model_path, tmp_path):
    script = (
        "import sys, turnsense; turnsense.load(sys.argv[1]).conversation().add('user', 'hi');"
        "assert not {'torch', 'huggingface_hub', 'onnx'} & set(sys.modules)"
    )
    environment = {"HOME": str(tmp_path), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
    subprocess.run([sys.executable, "-c", script, sample_model_path], check=True, env=environment)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "text", ["\ud800", None, 5, "a" * 300_001], ids=["surrogate", "none", "number", "long"]
)
def test_bad_text_is_refused(sample_model, text):
    with pytest.raises(InputError):
        sample_model.conversation().add("user", text)


@pytest.mark.parametrize("replaced", [True, False])
def test_loaded_model_outlives_its_directory(sample_model, assistant_model_path, tmp_path, replaced):
    model = turnsense.load(shutil.copytree(sample_model.path, tmp_path / "model"))
    shutil.rmtree(model.path)
    if replaced:
        shutil.copytree(assistant_model_path, model.path)

    turn = "user", "fly to Oslo"
    assert model.conversation().add(*turn) == sample_model.conversation().add(*turn)
