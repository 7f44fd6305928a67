import pytest

from turnsense.explore.store.edits import is_edit


@pytest.mark.parametrize(
    ("old_turns", "new_turns", "expected"),
    [
        ("a|b|c", "a|b|other", True),
        ("a|b", "a|b|c|d|e", True),
        ("a|b", "b", True),
        ("I am Ada Okoye|Hello Ada", "I am [NAME_1]|Hello [NAME_1]", True),
        ("I am Ada|Ada who?", "Welcome|I am XXXX|REDACTED who?", True),
        ("my pin is 4471", "my pin is", True),
        ("my pin is 4471", "<removed>", True),
        ("I am [NAME]", "I am Ada", True),
        ("Please transfr the money", "Please transfer the money.", True),
        ("Where is order 1041?", "Where is order 1042?", False),
        ("Send money to Ana|How much?", "Send money to Tom|How much?", False),
        ("Hello|My card is lost|It is blocked|Bye", "Hello|Book a table|For when?|Bye", False),
        ("Hello|My card is lost|It is blocked", "Hello", False),
        ("yes I would like a refund", "yes", False),
        ("My card is lost", "[noise] book a table", False),
        ("yes|yes|yes", "yes|no|no", False),
    ],
)
def test_edit_requires_most_turns_to_match(old_turns, new_turns, expected):
    assert is_edit(old_turns.split("|"), new_turns.split("|")) == expected
