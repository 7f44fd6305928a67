import pytest

ANDROID_PREFIXES = [
    "02/05/2026, 21:07 - ",
    "5/2/26, 9:07\u202fPM - ",
    "02.05.26, 21:07 - ",
    "2/5/26 9:07 p.\u00a0m. - ",
    "02-05-2026 21:07 - ",
    "2026-05-02, 9:07 p.m. - ",
    "02/05/2026 à 21:07 - ",
    "2.5.2026 klo 21.07 - ",
    "2026/5/2 下午9:07 - ",
    "2026. 5. 2. 오후 9:07 - ",
    "٢\u200f/٥\u200f/٢٠٢٦، ٩:٠٧ م - ",
]
IOS_PREFIXES = [
    "[02.05.26, 21:07:33] ",
    "[5/2/26, 9:07:33\u202fPM] ",
    "[21:07, 02/05/2026] ",
    "[02/05, 21:07] ",
]


@pytest.mark.parametrize("prefix", ANDROID_PREFIXES + IOS_PREFIXES)
@pytest.mark.parametrize("name", ["Ben", "+44 7700 900123", "~ ben 🙂", "mum at work"])
def test_locales_give_same_turns(load_turns, prefix, name):
    lines = [
        f"{prefix}Nachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.",
        f"{prefix}\u202a{name}\u202c: Two things: size\n\nColour: red\nSize: 4",
        f'{prefix}Shop changed the subject to "Re: order"',
        f"{prefix}Shop changed the group name to: Orders",
        f"{prefix}Shop: At 10:30?",
    ]
    assert load_turns("chat.txt", "\n".join(lines)) == [
        (name, "Two things: size Colour: red Size: 4"),
        ("Shop", "At 10:30?"),
    ]


def test_placeholders_are_omitted_and_captions_kept(load_turns, caplog):
    messages = [
        "\u200eimage omitted",
        "<Medien ausgeschlossen>",
        "This message was deleted",
        "IMG-20260502-WA0001.jpg (file attached)\nThe crack",
        "Thanks \u200e<This message was edited>",
        "<3",
    ]
    text = "\n".join(f"\u200e[02.05.26, 21:07:33] Ben: {message}" for message in messages)
    assert load_turns("chat.txt", text) == [("Ben", "The crack"), ("Ben", "Thanks"), ("Ben", "<3")]
    assert "placeholders were omitted: 4" in caplog.text


def test_rule_inside_message_does_not_start_dialogue(load_turns):
    assert load_turns("chat.txt", "02/05/2026, 21:07 - Ben:One\n---\nTwo") == [("Ben", "One --- Two")]


def test_timestamp_is_kept_as_written(load_dialogues):
    (dialogue,) = load_dialogues("chat.txt", "02/05/2026, 21:07 - Ben: Hi")
    assert (dialogue.turns[0].start, dialogue.turns[0].extra) == (None, {"timestamp": "02/05/2026, 21:07"})
