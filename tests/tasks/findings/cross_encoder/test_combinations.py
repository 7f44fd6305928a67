import tomllib
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Concept
from turnsense.findings.vocabulary import symptoms
from turnsense.tasks.findings.cross_encoder.combinations import CombinationMatcher
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType, WindowBuilder


@pytest.fixture(scope="module")
def builder(tokenizer):
    return WindowBuilder(tokenizer, symptoms())


def match_last_turn(builder, *texts):
    turns = [builder.tokenise_turn(index, text, SpeakerType.PATIENT) for index, text in enumerate(texts)]
    return {symptoms()[concept].name for _, _, concept in builder.resolve_terms(turns)[-1].matches}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["My shins have been looking really swollen"], {"leg swelling"}),
        (["Any pain or discharge in the eyes?"], {"eye pain", "eye discharge"}),
        (["Any trouble with your bowel or bladder?"], {"bowel changes", "urinary changes"}),
        (["My knee hurts, and there is a scratch on my arm"], {"knee pain"}),
        (["I twisted my knee.", "Is it swollen?"], {"joint swelling"}),
        (["I twisted my ankle.", "Is it swollen?"], {"leg swelling"}),
        (["I keep bringing up phlegm.", "Any blood?"], {"coughing up blood"}),
        (["I keep bringing up phlegm.", "Is your blood pressure high?"], set()),
        (["Where is the pain?", "My left shoulder."], {"shoulder pain"}),
        (["I came back from work with some trouble."], set()),
    ],
)
def test_feature_and_site_name_a_symptom(builder, texts, expected):
    assert match_last_turn(builder, *texts) == expected


def test_every_combination_names_a_listed_site_and_a_bundled_symptom():
    path = files("turnsense.tasks.findings.cross_encoder") / "combinations.toml"
    data, names = tomllib.loads(path.read_text("utf-8")), {concept.name for concept in symptoms()}
    for feature in data["features"].values():
        assert feature["concepts"].keys() <= data["sites"].keys()
        assert set(feature["concepts"].values()) <= names


def test_symptom_outside_the_concepts_is_not_matched():
    matcher = CombinationMatcher([Concept("fever"), Concept("Knee Pain")])
    assert matcher.find_combinations("sore and swollen knees", [])[0] == [(17, 22, 1)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["pain", "knee", "eyes", "or", "blood", "cough", "swollen", ".", "İ"])))
def test_matches_of_a_turn_do_not_overlap(builder, words):
    turn = builder.tokenise_turn(0, " ".join(words), SpeakerType.PATIENT)
    spans = sorted(match[:2] for match in builder.resolve_terms([turn])[0].matches)
    bounds = [bound for span in spans for bound in span]
    assert bounds == sorted(bounds) and all(0 <= bound <= len(turn.text) for bound in bounds)
