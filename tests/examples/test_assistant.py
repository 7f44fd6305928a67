import runpy
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from turnsense.dialogue import StateDetail, Turn

SCRIPT = Path(__file__).parents[2] / "examples/assistant/assistant.py"
EXAMPLE = runpy.run_path(str(SCRIPT))


def test_the_assistant_carries_an_accepted_offer_to_a_table_and_a_cab(assistant_model_path):
    exchanges = [
        ("I want Italian food in Riverside", "How about Luca?"),
        ("Sounds good, do they have a table?", "For how many people?"),
        ("just me", "At what time?"),
        ("7 pm", "Luca has a table for 1 at 7 pm."),
        ("make it 8 pm instead", "Luca has a table for 1 at 8 pm."),
        ("And a cab to that restaurant", "A cab to Luca costs £9."),
        ("Thanks, bye", "Goodbye."),
    ]
    result = subprocess.run(
        [sys.executable, "-X", "utf8", SCRIPT, assistant_model_path],
        input="\n".join(text for text, _ in exchanges),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert result.stdout.splitlines() == [reply for _, reply in exchanges], result.stderr


@pytest.mark.parametrize(
    ("intent", "values", "reply"),
    [
        ("find_restaurant", {"cuisine": "thai"}, "Which area?"),
        ("find_restaurant", {"cuisine": "thai", "area": "dontcare"}, "How about Lemongrass?"),
        ("find_restaurant", {"cuisine": "' OR 1=1 --", "area": "Harbour"}, "I found nothing like that."),
        (
            "find_table",
            {"restaurant": "luca", "people": 2, "time": "19:00"},
            "Luca has a table for 2 at 19:00.",
        ),
        (
            "find_table",
            {"restaurant": "Luca", "people": 9, "time": "19:00"},
            "Sorry, Luca has no such table.",
        ),
        (
            "find_table",
            {"restaurant": "Luca", "people": 2, "time": "7"},
            "Please give the time with am or pm.",
        ),
        ("find_cab", {"destination": "Blue Door"}, "I don't know that restaurant."),
        (None, {}, "I can find you a restaurant, a table or a cab."),
    ],
)
def test_the_reply_follows_from_intent_and_state(intent, values, reply):
    details = {slot: StateDetail(0, value) for slot, value in values.items()}
    with closing(EXAMPLE["open_restaurants"]()) as database:
        assert (
            EXAMPLE["build_reply"](database, Turn("", intent=intent, state=values, state_details=details))
            == reply
        )
