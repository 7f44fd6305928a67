"""The data's replies mean nothing alone, so each source of context can be seen to work."""

from random import Random

import numpy as np
import pytest

import turnsense
from turnsense import Dialogue, InputError, ModelError, Slot, Turn
from turnsense.recipes.vocabulary import read_glove

OPENINGS = {"weather": "will it rain in", "travel": "book a train to", "food": "find a pizza in"}
QUESTIONS = {"weather": "Which forecast?", "travel": "Which station?", "food": "Which topping?"}
CITIES = ["paris", "london", "new york", "rome"]


def create_dialogues(count, seed=0, *, agent_names_topic=False):
    random = Random(seed)
    for intent in sorted(random.choices(list(OPENINGS), k=count)):
        opening, city = OPENINGS[intent], random.choice(CITIES)
        slot = Slot("city", len(opening) + 1, len(opening) + 1 + len(city))
        yield Dialogue(
            [
                Turn(f"{opening} {city}", "user", intent=intent, slots=[slot]),
                Turn(QUESTIONS[intent] if agent_names_topic else "Go on?", "agent"),
                Turn("any is fine", "user", intent=intent, slots=[]),
            ]
        )


def train_model(directory, data, **options):
    options = {"recipe": "mensio-2018", "epochs": 4, "dev": [], "progress": False} | options
    return turnsense.train(data, directory / "model", **options)


def compute_accuracy(model, dialogues):
    return turnsense.evaluate(model, dialogues).scores["intent_accuracy"]


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    directory = tmp_path_factory.mktemp("mensio")
    return train_model(
        directory,
        create_dialogues(90),
        encoder=tiny_encoder,
        width=24,
        epochs=10,
        dev=create_dialogues(20, 2),
    )


@pytest.fixture
def glove(tmp_path):
    words = {
        word
        for dialogue in create_dialogues(40, agent_names_topic=True)
        for turn in dialogue.turns
        for word in turn.text.split()
    }
    numbers = np.random.default_rng(0).normal(size=(len(words), 16)).round(3).astype(str)
    lines = [" ".join([word.strip("?"), *row]) for word, row in zip(sorted(words), numbers, strict=True)]
    (path := tmp_path / "glove.txt").write_text("\n".join(lines))
    return path


def test_recipe_learns_slots_and_carries_the_intent_through_a_stream(model):
    dialogues = Random(0).sample(list(create_dialogues(30, 1)), 30)
    stream = Dialogue([turn for dialogue in dialogues for turn in dialogue.turns])
    scores = turnsense.evaluate(model, [stream]).scores
    assert (scores["intent_accuracy"], scores["slot_f1"]) == (100, 100)
    assert scores["calibration_error"] < 15
    assert (model.card.recipe, model.card.variant["cell"]) == ("mensio-2018", "lstm")
    assert model.card.dev_scores["intent_accuracy"] == 100


def test_a_live_conversation_resumes_and_agrees_with_batch(model):
    turns = [("Ana", "book a train to new york"), ("Bot 7", "Go on?"), ("Ana", ""), ("Ana", "any is fine")]
    chat, live = model.conversation(), []
    for speaker, text in turns:
        chat = model.resume(chat.save())
        live.append(chat.add(speaker, text))
    (tagged,) = model.tag(Dialogue([Turn(text, speaker) for speaker, text in turns]))
    assert live == tagged.turns
    assert [turn.speaker_role for turn in live] == ["user", "agent", "user", "user"]
    assert (live[-1].intent, chat.state) == ("travel", {"city": "new york"})


def test_a_long_turn_is_read_to_its_end(model):
    text = "will it rain in rome " * 80
    (tagged,) = model.tag(Dialogue([Turn(text, "user")]))
    assert tagged.turns[0].intent == "weather"
    assert tagged.turns[0].slots[-1].end == len(text) - 1


def test_recipe_model_refuses_to_embed(model):
    with pytest.raises(ModelError, match="mensio-2018 model, which tags but gives no vectors"):
        model.embed(["hello"])


@pytest.mark.parametrize(
    ("options", "agent_names_topic", "has_context"),
    [
        ({"cell": "gru", "agent_words": False, "width": 16, "epochs": 10}, False, True),
        ({"cell": "none", "width": 16}, True, True),
        ({"cell": "none", "agent_words": False, "width": 16}, True, False),
        ({"crf": "vectors"}, True, False),
        ({"crf": "words", "vectors": None}, True, False),
    ],
)
def test_only_variants_with_context_understand_a_bare_reply(
    tmp_path, glove, options, agent_names_topic, has_context
):
    model = train_model(
        tmp_path, create_dialogues(90, agent_names_topic=agent_names_topic), **{"vectors": glove} | options
    )
    test = list(create_dialogues(30, 1, agent_names_topic=agent_names_topic))
    assert compute_accuracy(model, [Dialogue(dialogue.turns[:1]) for dialogue in test]) == 100
    assert compute_accuracy(model, test) == 100 if has_context else compute_accuracy(model, test) < 80


def test_a_vector_file_may_have_a_header_capitals_and_words_with_spaces(tmp_path):
    (path := tmp_path / "words.vec").write_bytes(
        b"\xef\xbb\xbf4 2\r\nRain 1 2 \r\n\r\n. . 5 6\r\nrain 7 8\r\n. 3 4\r\n"
    )
    tokenizer, vectors = read_glove(str(path), ["rain"])
    assert vectors[tokenizer.encode("RAIN. snow").ids[1:-1]].tolist() == [[1, 2], [3, 4], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"rain 1 2\nsnow 1\n", "line 2: expected a word and 2 numbers"),
        (b"rain 1 nan\n", "line 1"),
        (b"\x00\xff\xfe binary", "line 1"),
        (b"pluie 1 2\n", "none of the data's words"),
    ],
)
def test_a_bad_vector_file_is_named(tmp_path, content, message):
    (path := tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_glove(str(path), ["rain"])
