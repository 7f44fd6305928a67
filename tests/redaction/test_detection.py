"""Each case is a dialogue whose turns are separated by `|`. A turn that starts with `>` is the agent's."""

import pytest

from turnsense import Dialogue, Turn
from turnsense.redaction import name_tagger, redact_dialogue
from turnsense.redaction.tokens import Transcript


def redact_script(script):
    texts = script.split(" | ")
    turns = [Turn(text.removeprefix("> "), "agent" if text[0] == ">" else "caller") for text in texts]
    redacted = redact_dialogue(Dialogue(turns)).turns
    return " | ".join("> " * (turn.speaker == "agent") + turn.text for turn in redacted)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("hi my name is thandeka mokoena i lost my card", "hi my name is [NAME_1] i lost my card"),
        ("Hello, this is José Álvarez-Peña.", "Hello, this is [NAME_1]."),
        ("my name is bill i want to pay a bill", "my name is [NAME_1] i want to pay a bill"),
        ("my name is rose park and i will wait", "my name is [NAME_1] and i will wait"),
        (
            "> who am i speaking with | uh kwabena ofori | > thanks kwabena | > one moment mister ofori",
            "> who am i speaking with | uh [NAME_1] | > thanks [NAME_1] | > one moment mister [NAME_1]",
        ),
        (
            "> my name is ines | my name is tuan pham | > hi tuan | hi ines",
            "> my name is [NAME_1] | my name is [NAME_2] | > hi [NAME_2] | hi [NAME_1]",
        ),
        (
            "> how do you spell that | q u i | s p e | > thank you quispe",
            "> how do you spell that | [NAME_1] | [NAME_1] | > thank you [NAME_1]",
        ),
        ("The surname is spelled N as in Nancy, G, U-Y-E-N.", "The surname is spelled [NAME_1]."),
        ("It is Mrs. O'Rourke's account.", "It is Mrs. [NAME_1]'s account."),
        ("Please reserve it for Vesna Okonjo.", "Please reserve it for [NAME_1]."),
        ("MY NAME IS FATIMA ZAHRA I NEED HELP", "MY NAME IS [NAME_1] I NEED HELP"),
    ],
)
def test_names_are_replaced(script, expected):
    assert redact_script(script) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "> your number | four one five | [noise] | > mm hmm | double two oh | nine | > so four one five",
            "> your number | [PHONE_1] | [noise] | > mm hmm | [PHONE_1] | [PHONE_1] | > so [PHONE_1]",
        ),
        ("six one | seven | two two nine", "[NUMBER_1] | [NUMBER_1] | [NUMBER_1]"),
        (
            "> your account number please | one moment | eight for two won six | > how much | forty five",
            "> your account number please | one moment | [ACCOUNT_1] | > how much | forty five",
        ),
        ("Call +44 20 7946 0958 or (415) 555-0132.", "Call [PHONE_1] or [PHONE_2]."),
        ("Charge $250 to 4111 1111 1111 1111 today", "Charge $250 to [CARD_1] today"),
        (
            "The card ending in 4821 was charged 75 dollars",
            "The card ending in [CARD_1] was charged 75 dollars",
        ),
        ("I'm Sarah, my email is sarah.j@example.org", "I'm [NAME_1], my email is [EMAIL_1]"),
        ("> and your postcode | s w one a two a a", "> and your postcode | [ADDRESS_1]"),
        ("exp 09/27, cvv 123", "exp [CARD_1], cvv [CARD_2]"),
        (
            "my pin is four one two nine | > that's forty five ninety nine taken | > see you at two thirty",
            "my pin is [NUMBER_1] | > that's forty five ninety nine taken | > see you at two thirty",
        ),
        ("My SSN is 078-05-1120.", "My SSN is [NUMBER_1]."),
        ("IBAN: GB82 WEST 1234 5698 7654 32", "IBAN: [ACCOUNT_1]"),
        (
            "> what's your date of birth | july fourth | nineteen seventy six | > see you on march third",
            "> what's your date of birth | [BIRTH_DATE_1] | [BIRTH_DATE_1] | > see you on march third",
        ),
        (
            "DOB: 04/07/1976, and the visit is on 12/03/2026",
            "DOB: [BIRTH_DATE_1], and the visit is on 12/03/2026",
        ),
        ("Write to ana.silva@example.org.", "Write to [EMAIL_1]."),
        (
            "> what's your email | ravi underscore k | at example dot com | > thank you",
            "> what's your email | [EMAIL_1] | [EMAIL_1] | > thank you",
        ),
        (
            "> what is your address | twelve | mill road | that's in leeds | > mill road okay"
            " | > anything else",
            "> what is your address | [ADDRESS_1] | [ADDRESS_1] | that's in [ADDRESS_1] | > [ADDRESS_1] okay"
            " | > anything else",
        ),
        (
            "Send it to 71 North Elm Street, Apt 4, Dayton, OH 45402. Thanks for helping.",
            "Send it to [ADDRESS_1]. Thanks for helping.",
        ),
        ("My address is Hauptstraße 5, 10827 Berlin", "My address is [ADDRESS_1]"),
    ],
)
def test_numbers_dates_and_addresses_are_replaced(script, expected):
    assert redact_script(script) == expected


@pytest.mark.parametrize(
    "script",
    [
        "transfer one hundred and forty six dollars at four thirty p m",
        "The total is $1,250,000.50, due 2026-03-14 between 10:30 and 11:45.",
        "We are open nine to five, and prices are 1000-2000 for 2019-2023.",
        "> how many days | two | > and how many nights | three",
        "this is ridiculous i'm calling about the a t m in boston",
        "> a card was sent to your home address is there anything else | nothing today",
        "it's a ten minute drive and my blood pressure was 120/80",
        "It's my birthday on Friday, so book for four on March 3rd.",
        "> thank you for calling maple ridge credit union | will you mark my account as closed in may",
        "I live in Boston. | > Italian food? | Mexican",
        "i was born in mumbai and moved here in 2010",
        "[noise] | <unk> | ?",
    ],
)
def test_amounts_times_and_ordinary_words_are_kept(script):
    assert redact_script(script) == script


def test_windowed_probabilities_equal_unwindowed_ones(monkeypatch):
    transcript = Transcript([("caller", "hello my name is amara obi and i need a card")] * 12)
    tagger = name_tagger.load_name_tagger()
    expected = tagger.compute_probabilities(transcript)
    monkeypatch.setattr(name_tagger, "_WINDOW_TOKEN_COUNT", 25)
    assert tagger.compute_probabilities(transcript) == pytest.approx(expected, abs=1e-4)
