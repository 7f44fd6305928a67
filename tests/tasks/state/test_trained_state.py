import subprocess
import sys

import pytest

from turnsense import InputError
from turnsense.tasks.state.memory import EXPIRY_TURN_COUNT

OPENING = [
    ("user", "I'd like Thai food in Riverside"),
    ("agent", "How about Zanzibar?"),
    ("user", "Sounds good, do they have a table?"),
    ("agent", "For how many people?"),
]


@pytest.fixture
def chat(assistant_model):
    chat = assistant_model.conversation()
    for speaker, text in OPENING:
        chat.add(speaker, text)
    return chat


def test_an_accepted_offer_is_copied_though_never_seen(chat):
    turn = chat.add("user", "for two")
    assert turn.state == {"cuisine": "Thai", "area": "Riverside", "restaurant": "Zanzibar", "people": "two"}
    assert (turn.state_details["restaurant"].turn, turn.state_details["people"].value) == (1, 2)


def test_a_closed_value_is_implied_then_replaced(chat):
    assert chat.add("user", "just me").state["people"] == "1"
    chat.add("agent", "At what time?")
    assert chat.add("user", "7 pm").state["time"] == "7 pm"
    assert chat.add("user", "make it 9 pm instead").state["time"] == "9 pm"


def test_a_value_moves_to_another_task(chat):
    chat.add("user", "just me")
    assert chat.add("user", "I need a cab to that restaurant").state["destination"] == "Zanzibar"


def test_no_preference_and_clearing(assistant_model):
    chat = assistant_model.conversation()
    chat.add("user", "I'd like Thai food")
    chat.add("agent", "Which area?")
    assert chat.add("user", "I don't mind").state == {"cuisine": "Thai", "area": "dontcare"}
    chat.reset()
    chat.add("user", "I'd like Thai food in Riverside")
    chat.add("agent", "There is no Thai restaurant in Riverside.")
    assert chat.add("user", "Forget the area").state == {"cuisine": "Thai"}


def test_state_outlives_its_task_until_it_expires_or_is_reset(sample_model):
    chat = sample_model.conversation()
    chat.add("user", "send money to Ana")
    assert chat.add("user", "I need a flight to Oslo").state == {"payee": "Ana", "city.to": "Oslo"}
    for _ in range(EXPIRY_TURN_COUNT - 2):
        chat.add("agent", "One moment.")
    assert chat.add("user", "ok").state == {"city.to": "Oslo"}
    chat.reset()
    assert chat.state == {}


def test_another_process_resumes(chat, assistant_model_path):
    script = (
        "import sys, turnsense; chat = turnsense.load(sys.argv[1]).resume(sys.stdin.read());"
        "print(chat.add('user', 'for two'))"
    )
    command = [sys.executable, "-c", script, assistant_model_path]
    other = subprocess.run(command, input=chat.save(), capture_output=True, text=True, check=True)
    assert other.stdout.strip() == str(chat.add("user", "for two"))


def test_only_the_same_models_json_resumes(chat, sample_model):
    with pytest.raises(InputError, match="Another model"):
        sample_model.resume(chat.save())
    for bad in ("", "{}", "[1]", chat.save()[:-50], chat.save().replace("float32", "object")):
        with pytest.raises(InputError, match="save"):
            sample_model.resume(bad)
