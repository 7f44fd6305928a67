"""The texts that a student learns from: the transcripts, variants of them, and out-of-scope sentences."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple, TypeAlias

from msgspec import structs
from tokenizers import Tokenizer

from turnsense.chunks import split_into_chunks
from turnsense.config import AugmentationConfig
from turnsense.dialogue import Dialogue, split_name_words
from turnsense.schema import Schema
from turnsense.tasks.examples import (
    DialogueSegment,
    Example,
    ExampleEncoder,
    estimate_token_count,
    get_fragments,
)
from turnsense.tasks.intent.negative_sampler import generate_near_misses, read_background_sentences
from turnsense.text.transcript import Fragment
from turnsense.training.augment import augment_text
from turnsense.training.distillation.transcripts import estimate_text_size

_MAX_COPY_COUNT = 6  # of each dialogue, if the transcripts do not fill the token limit
_FIRST_COPY_AUGMENTATION = AugmentationConfig(spoken_probability=0.12, misspelling_probability=0.04)
_AUGMENTATION = AugmentationConfig(spoken_probability=0.3, misspelling_probability=0.15)
_EXTRA_TEXT_RATE = 0.04  # texts that are not from the transcripts, for each turn that is
_OFF_TOPIC_RATE = 0.15  # the same for a single-turn model, whose traffic is more often out of scope
_MAX_VOCABULARY_SIZE = 20_000
_WORD_EDIT_PROBABILITY, _SPLICE_PROBABILITY = 0.1, 0.4
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_MAX_SAMPLE_TEXT_COUNT = 2000
_CROP_TURN_COUNTS = 4, 16  # the range; short crops put more dialogues in a batch


class EncoderInput(NamedTuple):
    fragment: Fragment
    role: int  # the number of roles stands for an unknown speaker


InputSegment: TypeAlias = Sequence[EncoderInput]


def convert_dialogues(dialogues: Sequence[Dialogue], schema: Schema) -> list[InputSegment]:
    return list(map(_link_examples, _create_examples(dialogues, schema)))


def estimate_segment_size(segment: InputSegment) -> int:
    return sum(estimate_text_size(item.fragment.text) for item in segment)


def iterate_batches(
    segments: Sequence[InputSegment], batch_token_count: int, random: Random
) -> Iterator[list[InputSegment]]:
    """Yield shuffled batches without end. The teacher's heads read the same crop as the student's."""

    def iterate_crops() -> Iterator[InputSegment]:
        while True:
            crops = []
            for segment in segments:
                start = 0
                while start < len(segment):
                    turns = segment[start : start + random.randint(*_CROP_TURN_COUNTS)]
                    crops.append(
                        next(
                            split_into_chunks(
                                turns, lambda item: estimate_segment_size([item]), batch_token_count
                            )
                        )
                    )
                    start += len(crops[-1])
            random.shuffle(crops)
            yield from crops

    return split_into_chunks(iterate_crops(), estimate_segment_size, batch_token_count)


def generate_segments(
    dialogues: Sequence[Dialogue],
    schema: Schema,
    label_names: Sequence[str],
    tokenizer: Tokenizer,
    token_count: int,
    seed: int,
) -> Iterator[InputSegment]:
    """Yield about `token_count` tokens at most. Every prefix of the result is a random sample.

    The teacher labels every text, so a variant need not keep the meaning of its source.
    """
    random = Random(seed)
    originals = _create_examples(dialogues, schema)
    texts = [example.text for segment in originals for example in segment]
    extra_texts = [
        *read_background_sentences(),
        *generate_near_misses(texts[:_MAX_SAMPLE_TEXT_COUNT]),
        *(" ".join(split_name_words(name)) for name in label_names),
    ]
    # A vocabulary lists frequent tokens first.
    tokens = tokenizer.decode_batch([[token_id] for token_id in range(_MAX_VOCABULARY_SIZE)])
    vocabulary = [token.strip() for token in tokens if _LONG_WORD.fullmatch(token.strip())] or extra_texts
    for copy_index in range(_MAX_COPY_COUNT):
        for original in originals:
            segment = [_mix_words(example, texts, random) for example in original] if copy_index else original
            segment = augment_text(segment, _AUGMENTATION if copy_index else _FIRST_COPY_AUGMENTATION, random)
            extras = [
                Example(_sample_extra_text(extra_texts, texts, random), example.speaker, example.role)
                for example in segment
                if random.random() < _EXTRA_TEXT_RATE
            ]
            if not schema.contextual and random.random() < _OFF_TOPIC_RATE:
                example = random.choice(original)
                text = random.choice((example.text, random.choice(extra_texts)))
                extras.append(replace(example, text=_replace_topic(text, vocabulary, random)))
            if extras and len(segment) > 1 and random.random() < 0.5:
                index = random.randrange(len(segment))
                segment = [*segment[:index], extras.pop(), *segment[index:]]
            yield _link_examples(segment)
            yield from (_link_examples([example]) for example in extras)
            if (token_count := token_count - estimate_token_count([segment, extras])) <= 0:
                return


def _create_examples(dialogues: Sequence[Dialogue], schema: Schema) -> list[DialogueSegment]:
    return list(map(ExampleEncoder(structs.replace(schema, tasks={})).encode_dialogue, dialogues))


def _link_examples(segment: DialogueSegment) -> InputSegment:
    return [
        EncoderInput(fragment, example.role)
        for fragment, example in zip(get_fragments([segment]), segment, strict=True)
    ]


def _sample_extra_text(extra_texts: Sequence[str], texts: Sequence[str], random: Random) -> str:
    """Return one of `extra_texts`, random letters, or a short phrase of `texts`."""
    if (draw := random.random()) < 0.7:
        return random.choice(extra_texts)
    if draw < 0.8:
        lengths = random.choices(range(2, 9), k=random.randint(1, 4))
        return " ".join("".join(random.choices(string.ascii_lowercase, k=length)) for length in lengths)
    words = random.choice(texts).split()
    start = random.randrange(len(words))
    return " ".join(words[start : start + random.randint(1, 4)])


def _replace_topic(text: str, vocabulary: Sequence[str], random: Random) -> str:
    """Replace most long words of `text`. Otherwise a student ignores the words that no transcript has."""
    return _LONG_WORD.sub(lambda word: random.choice(vocabulary) if random.random() < 0.7 else word[0], text)


def _mix_words(example: Example, texts: Sequence[str], random: Random) -> Example:
    """Replace or drop some words of `example`, and sometimes replace its end with that of one of `texts`."""
    words, other_words = example.text.split(), random.choice(texts).split()
    if random.random() < _SPLICE_PROBABILITY:
        words[random.randint(1, len(words)) :] = other_words[random.randrange(len(other_words)) :]
    for index in reversed(range(len(words))):
        if len(words) > 1 and random.random() < _WORD_EDIT_PROBABILITY:
            words[index : index + 1] = random.sample(random.choice(texts).split(), random.randint(0, 1))
    return replace(example, text=" ".join(words))
