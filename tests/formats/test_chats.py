import json

import pytest

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats import read, write

MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    "chat",
    [
        {"messages": MESSAGES},
        {"conversation": {"messages": MESSAGES}},
        MESSAGES,
        {"conversations": [{"from": "user", "value": "Hi"}, {"from": "assistant", "value": "Hello"}]},
    ],
)
def test_common_chat_layouts_yield_equal_turns(load_turns, chat):
    assert load_turns("a.json", chat) == [("user", "Hi"), ("assistant", "Hello")]


def test_message_list_lines_are_separate_dialogues(load_dialogues):
    assert [
        len(dialogue.turns) for dialogue in load_dialogues("a.jsonl", f"{json.dumps(MESSAGES)}\n" * 2)
    ] == [2, 2]


def test_system_and_tool_messages_are_stored_in_meta(load_dialogues):
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {}}]
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": parts, "name": "Ana"},
        {"role": "assistant", "content": None, "tool_calls": [{}]},
    ]
    (dialogue,) = load_dialogues("a.json", {"id": 7, "messages": messages})
    assert (dialogue.id, dialogue.turns) == (7, [Turn("See", "user", extra={"name": "Ana"})])
    assert [other["before_turn"] for other in dialogue.meta["other_messages"]] == [0, 1]


def test_written_chats_round_trip(tmp_path):
    dialogue = Dialogue([Turn("Hi", "user"), Turn("Hello", "agent")], "c1", {"queue": "sales"})
    write([dialogue], tmp_path / "a.jsonl", format="chat")
    assert list(read(tmp_path / "a.jsonl")) == [dialogue]


def test_convokit_corpus_is_sorted_by_reply_and_keeps_metadata(save_file, tmp_path):
    posts = [("c", "b", "ana"), ("x", None, "bo"), ("a", None, "ana"), ("b", "a", "bo")]
    lines = [
        {
            "id": id,
            "conversation_id": "x" if id == "x" else "a",
            "speaker": speaker,
            "text": id,
            "reply-to": parent,
        }
        for id, parent, speaker in posts
    ]
    save_file("corpus/utterances.jsonl", "\n".join(map(json.dumps, lines)))
    save_file("corpus/conversations.json", {"a": {"meta": {"topic": "knees"}, "vectors": []}})
    save_file("corpus/speakers.json", {"ana": {"meta": {"age": 30}}, "bo": {"meta": {}}})
    save_file("corpus/index.json", {"version": 1})
    first, second = read(tmp_path)
    assert [turn.text for turn in first.turns] == ["a", "b", "c"]
    assert first.meta == {"topic": "knees", "speakers": {"ana": {"age": 30}}}
    assert second.id == "x"


@pytest.mark.parametrize("role", ["function_call", "observation", "Tool-Response"])
def test_sharegpt_tool_roles_are_not_turns(load_turns, role):
    messages = [{"from": "human", "value": "Hi"}, {"from": role, "value": {"status": "ok"}}]
    assert load_turns("a.json", {"conversations": messages}) == [("human", "Hi")]


def test_tool_call_with_empty_content_is_not_a_turn(load_turns):
    messages = [MESSAGES[0], {"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}]
    assert load_turns("a.json", {"messages": messages}) == [("user", "Hi")]


def test_writer_counts_intents_and_labels_as_lost(tmp_path, caplog):
    dialogue = Dialogue([Turn("Hi", "user", intents=["greet"])], labels={"outcome": "sale"})
    write([dialogue], tmp_path / "a.jsonl", format="chat")
    assert "dialogue labels (1), turn intents (1)" in caplog.text


def test_messages_with_an_id_column_are_separate_dialogues(load_dialogues):
    rows = [message | {"patient_id": id} for id in ("p1", "p2") for message in MESSAGES]
    assert [(dialogue.id, len(dialogue.turns)) for dialogue in load_dialogues("a.json", rows)] == [
        ("p1", 2),
        ("p2", 2),
    ]
