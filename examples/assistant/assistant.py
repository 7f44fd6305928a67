"""Answer questions about restaurants from a SQLite table: python assistant.py MODEL"""

import argparse
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import turnsense

QUESTIONS = {
    "cuisine": "What kind of food would you like?",
    "area": "Which area?",
    "restaurant": "At which restaurant?",
    "people": "For how many people?",
    "time": "At what time?",
    "destination": "Where to?",
}
UNKNOWN = "I don't know that restaurant."


def open_restaurants():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.executescript(Path(__file__).with_name("restaurants.sql").read_text(encoding="utf-8"))
    return database


def find_restaurant(database, texts, values):
    row = database.execute(
        "SELECT name FROM restaurants WHERE (cuisine = :cuisine OR :cuisine = 'dontcare')"
        " AND (area = :area OR :area = 'dontcare') ORDER BY name",
        values,
    ).fetchone()
    return f"How about {row['name']}?" if row else "I found nothing like that."


def find_table(database, texts, values):
    row = get_restaurant(database, values["restaurant"])
    if not row:
        return UNKNOWN
    # A value with no single reading, such as the time "7", arrives as text.
    if not isinstance(values["people"], int):
        return QUESTIONS["people"]
    if not re.fullmatch(r"\d\d:\d\d", str(values["time"])):
        return "Please give the time with am or pm."
    if 0 < values["people"] <= row["largest_table"] and row["opens"] <= values["time"] < row["closes"]:
        return f"{row['name']} has a table for {texts['people']} at {texts['time']}."
    return f"Sorry, {row['name']} has no such table."


def find_cab(database, texts, values):
    row = get_restaurant(database, values["destination"])
    return f"A cab to {row['name']} costs £{row['cab_fare']}." if row else UNKNOWN


def get_restaurant(database, name):
    return database.execute("SELECT * FROM restaurants WHERE name = ?", (name,)).fetchone()


# Intent -> the slots that it needs, and what answers it.
TASKS = {
    "find_restaurant": (("cuisine", "area"), find_restaurant),
    "find_table": (("restaurant", "people", "time"), find_table),
    "find_cab": (("destination",), find_cab),
}


def build_reply(database, turn):
    """The reply to a tagged user turn."""
    if turn.intent == "goodbye":
        return "Goodbye."
    if turn.intent not in TASKS:
        return "I can find you a restaurant, a table or a cab."
    needed, task = TASKS[turn.intent]
    for slot in needed:
        if slot not in turn.state:
            return QUESTIONS[slot]
    return task(database, turn.state, {slot: turn.state_details[slot].value for slot in needed})


def generate_replies(model, database, lines):
    """Yield a reply to each of the user's lines."""
    chat = model.conversation()
    for line in lines:
        turn = chat.add("user", line.strip())
        reply = build_reply(database, turn)
        # The model needs this side too: "yes" accepts what the reply offered, and "two" answers its question.
        chat.add("agent", reply)
        if turn.intent == "goodbye":
            chat.reset()
        yield reply


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on dialogues.jsonl")
    model = turnsense.load(parser.parse_args().model)
    with closing(open_restaurants()) as database:
        for reply in generate_replies(model, database, sys.stdin):
            print(reply, flush=True)


if __name__ == "__main__":
    main()
