from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, Finding, Turn
from turnsense.config import AugmentationConfig
from turnsense.tasks.examples import Example, ExampleEncoder, split_dialogue
from turnsense.tasks.findings.augmentation import swap_homophones
from turnsense.text.homophones import HomophoneIndex
from turnsense.training.augment import augment_text
from turnsense.training.schema_builder import build_schema


def test_spans_follow_their_words(sample):
    segments = list(map(ExampleEncoder(build_schema(sample, [])).encode_dialogue, sample))

    def get_values(segments):
        return [
            example.text[span.start : span.end].lower().replace(".", "")
            for segment in segments
            for example in segment
            for span in example.spans.get("slots", ())
        ]

    config, random = AugmentationConfig(spoken_probability=1, misspelling_probability=0), Random(0)
    augmented = [augment_text(segment, config, random) for segment in segments]
    assert augmented != segments
    assert get_values(augmented) == get_values(segments)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.integers(0, 2000), min_size=1, max_size=60), st.integers())
def test_segments_hold_each_target_once(lengths, seed):
    dialogue = [Example("x" * length, None, 0, {"intent": index}) for index, length in enumerate(lengths)]
    targets = [
        example.targets["intent"]
        for segment in split_dialogue(dialogue, Random(seed))
        for example in segment
        if example.targets
    ]
    assert targets == list(range(len(lengths)))


def test_homophones_replace_whole_words_and_keep_spans():
    dialogue = Dialogue([Turn("No chest pain, no.", findings=[Finding("pain", "absent")])])
    (example,) = ExampleEncoder(build_schema([dialogue], [])).encode_dialogue(dialogue)
    homophones = HomophoneIndex(
        {word: rank for rank, word in enumerate(["know", "▁pen", "##ne", "table", "no"])}
    )
    variants = [swap_homophones(example, homophones, Random(seed)) for seed in range(200)]
    words = {word for variant in variants for word in variant.text.strip(".").replace(",", "").split()}
    assert words == {"No", "no", "know", "chest", "pain", "pen"}
    assert {
        example.text[span.start : span.end] for example in variants for span in example.spans["findings"]
    } == {
        "pain",
        "pen",
    }
