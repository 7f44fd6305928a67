"""Turn a label specification and unlabelled transcripts into training dialogues."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain, cycle, zip_longest
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from turnsense.chunks import split_into_chunks
from turnsense.dialogue import OUT_OF_SCOPE, Dialogue, Slot, Turn, require_dialogues
from turnsense.formats.label_specification import LabelDefinition, LabelSpecification
from turnsense.logs import logger
from turnsense.runtime.sampling import Sample, compute_fingerprint
from turnsense.tasks.classification.fields import get_labels, normalise_value
from turnsense.training.sources.description_labeller import DescriptionLabeller, Transcript
from turnsense.training.sources.few_shot import label_few_shot_intents
from turnsense.training.sources.frozen_encoders import FrozenEncoders
from turnsense.training.sources.slot_rules import (
    SlotLabeller,
    build_slot_lexicon,
    list_slot_phrases,
    list_type_values,
)
from turnsense.training.split import (
    MIN_VALIDATION_DIALOGUE_COUNT,
    collect_labels,
    select_validation_indices,
)
from turnsense.training.teachers.speaker_selection import require_selected_turns, select_turn_indices

_SAMPLE_TURN_COUNT = 20_000
_MAX_SINGLE_TURN_CHARACTER_COUNT = 700_000  # of the sample, which a slow encoder reads
_MAX_DIALOGUE_TURN_COUNT = 5000  # of the pseudo-labelled training data, unless it is single turns
_MIN_DIALOGUES_PER_LABEL = 5
_CALIBRATION_DIALOGUE_COUNT, _MIN_HOLD_OUT_SAMPLE_SIZE = 400, 4000
_MAX_SLOT_SEED_COUNT = 10
_MAX_PROTOTYPE_COUNT = 100  # labelled examples that are embedded for dialogue intent or field
_MIN_RARE_INTENT_QUOTA = 20  # pseudo-labelled turns of an intent, beside the user's labels of other intents


class DerivedData(NamedTuple):
    """`calibration` is a random sample whose labels have about as many errors as the pseudo-labelling."""

    seeds: list[Dialogue]  # the specification's own texts
    pseudo_labelled: list[Dialogue]
    calibration: list[Dialogue]
    replaces_self_training: bool


def sample_transcripts(dialogues: Iterable[Dialogue], seed: int) -> list[Dialogue]:
    """Return a sample of distinct `dialogues` in random order, with only their speakers and texts."""
    sample = Sample(_SAMPLE_TURN_COUNT)
    for dialogue in require_dialogues(dialogues):
        if any(turn.text.strip() for turn in dialogue.turns):
            sample.add_dialogue(compute_fingerprint(dialogue, str(seed)), dialogue)
    return [
        Dialogue([Turn(turn.text, turn.speaker) for turn in dialogue.turns])
        for dialogue in sample.get_dialogues().values()
    ]


def derive_training_data(
    specification: LabelSpecification,
    labelled: Sequence[Dialogue],
    sample: Sequence[Dialogue],
    encoders: FrozenEncoders,
    seed: int,
    has_dev: bool = False,
) -> DerivedData:
    """Write pseudo-labels to `sample`, from `sample_transcripts`, and select the dialogues to train on.

    `labelled` are the user's training dialogues. Unless `has_dev`, the validation split of `seed` among
    them supplies no prototype.
    """
    held_out_indices = set() if has_dev else select_validation_indices(labelled, seed)
    labelled_keys = set(map(compute_fingerprint, labelled))
    sample = [dialogue for dialogue in sample if compute_fingerprint(dialogue) not in labelled_keys]
    labelled = [dialogue for index, dialogue in enumerate(labelled) if index not in held_out_indices]
    is_single_turn = all(len(dialogue.turns) <= 1 for dialogue in chain(sample, labelled))
    if is_single_turn:
        sample = next(split_into_chunks(sample, _count_characters, _MAX_SINGLE_TURN_CHARACTER_COUNT), [])
    is_few_shot = is_single_turn and label_few_shot_intents(specification, labelled, sample, encoders)
    calibration_count = 0
    if not (has_dev or held_out_indices or is_few_shot):
        calibration_count = min(len(sample), _CALIBRATION_DIALOGUE_COUNT)
        if len(sample) < _MIN_HOLD_OUT_SAMPLE_SIZE:  # training needs them all, so calibrate on copies
            sample = [*deepcopy(sample[:calibration_count]), *sample]
    transcripts = [
        Transcript(dialogue, select_turn_indices(dialogue, specification.speaker), index < calibration_count)
        for index, dialogue in enumerate(sample)
    ]
    if sample and not is_few_shot:
        embed_texts = encoders.embed_with_ensemble if is_single_turn else encoders.embed_texts
        labeller = DescriptionLabeller(transcripts, embed_texts)
        if specification.intents or specification.slots:
            require_selected_turns(sample, specification.speaker)
        _label_intents(labeller, specification.intents, labelled, sample)
        _label_fields(labeller, specification, labelled)
        # Rules would label the user's other slots as absent, so self-training handles that case.
        if specification.slots and not any(turn.slots for dialogue in labelled for turn in dialogue.turns):
            _label_slots(transcripts, SlotLabeller(specification.slots))
    speakers = Counter(
        dialogue.turns[index].speaker
        for dialogue in labelled or sample
        for index in select_turn_indices(dialogue, specification.speaker)
    )
    speaker = speakers.most_common(1)[0][0] if speakers else specification.speaker
    seeds = list(_create_seed_dialogues(specification, speaker))
    selected = _select_balanced_dialogues(
        sample[calibration_count:], len(sample) if is_single_turn else _MAX_DIALOGUE_TURN_COUNT
    )
    _warn_about_unmatched_labels(specification, [*labelled, *selected], seeds, bool(sample))
    calibration = [dialogue for dialogue in sample[:calibration_count] if collect_labels(dialogue)]
    if len(calibration) < MIN_VALIDATION_DIALOGUE_COUNT:
        calibration = []
    return DerivedData(seeds, selected, calibration, is_few_shot or bool(sample and not labelled))


def _count_characters(dialogue: Dialogue) -> int:
    return sum(len(turn.text) for turn in dialogue.turns)


def _label_intents(
    labeller: DescriptionLabeller,
    intents: Sequence[LabelDefinition],
    labelled: Sequence[Dialogue],
    sample: Sequence[Dialogue],
) -> None:
    """Label only the intents with few labelled turns. For the others, self-training is more accurate."""
    texts: dict[str | None, list[str]] = {intent.name: intent.list_texts() for intent in intents}
    counts: Counter[str | None] = Counter()
    for dialogue in labelled:
        first_texts: dict[str | None, str] = {}  # later turns with the same intent depend on their context
        for turn in dialogue.turns:
            names: Sequence[str | None] = [] if turn.intent is UNSET else [turn.intent]
            for name in turn.intents or names:
                first_texts.setdefault(name, turn.text)
        counts.update(first_texts.keys())
        for name, text in first_texts.items():
            texts.setdefault(name, []).append(text)
    rare_names = {intent.name for intent in intents if counts[intent.name] < _MIN_DIALOGUES_PER_LABEL}
    if not rare_names:
        return
    labeller.label_intents({name: group[:_MAX_PROTOTYPE_COUNT] for name, group in texts.items()})
    if max(counts.values(), default=0) >= _MIN_DIALOGUES_PER_LABEL:
        quotas = Counter(
            dict.fromkeys(rare_names, max(counts.total() // len(counts), _MIN_RARE_INTENT_QUOTA))
        )
        # The calibration dialogues come first, and must not use up the quotas.
        for turn in (turn for dialogue in reversed(sample) for turn in dialogue.turns):
            if isinstance(turn.intent, str) and quotas[turn.intent] > 0:
                quotas[turn.intent] -= 1
            else:
                turn.intent = UNSET


def _label_fields(
    labeller: DescriptionLabeller, specification: LabelSpecification, labelled: Sequence[Dialogue]
) -> None:
    for field in specification.labels:
        texts = {value.name: value.list_texts() for value in field.values}
        names = {normalise_value(name): name for name in texts}
        expected = []
        for dialogue in labelled:
            if dialogue.turns and (value := get_labels(dialogue).get(field.name)) is not None:
                name = names.setdefault(normalise_value(value), str(value))
                texts.setdefault(name, LabelDefinition(name).list_texts())
                expected.append((dialogue, name))
        labeller.label_field(field.name, texts, expected[:_MAX_PROTOTYPE_COUNT])


def _label_slots(transcripts: Iterable[Transcript], labeller: SlotLabeller) -> None:
    for dialogue, indices, _ in transcripts:
        for index in indices:
            turn = dialogue.turns[index]
            turn.slots = labeller.find_slots(turn.text, dialogue.turns[index - 1].text if index else "")


def _create_seed_dialogues(specification: LabelSpecification, speaker: str | None) -> Iterator[Dialogue]:
    """Yield a one-turn dialogue for each text, so that the model has every label even without a match."""
    for intent in specification.intents:
        yield from (Dialogue([Turn(text, speaker, intent=intent.name)]) for text in intent.list_texts())
    for field in specification.labels:
        for value in field.values:
            for text in value.list_texts():
                yield Dialogue([Turn(text, speaker)], labels={field.name: value.name})
    for slot in specification.slots:
        for text in list_slot_phrases(slot)[:_MAX_SLOT_SEED_COUNT]:
            yield Dialogue([Turn(text, speaker, slots=[Slot(slot.name, 0, len(text))])])
    yield from (Dialogue([turn]) for turn in _create_typed_slot_turns(specification, speaker))
    if specification.slots:
        yield Dialogue([], lexicon=build_slot_lexicon(specification.slots))


def _create_typed_slot_turns(specification: LabelSpecification, speaker: str | None) -> Iterator[Turn]:
    """Yield values of each slot's `type` after an intent's text, because the transcripts may have none."""
    requests: Iterator[tuple[str | UnsetType, str]] = cycle(
        [(intent.name, f"{text} ") for intent in specification.intents for text in intent.list_texts()]
        or [(UNSET, "")]
    )
    type_counts = Counter(slot.type for slot in specification.slots)
    for slot in specification.slots:
        for value, (intent, prefix) in zip(list_type_values(slot), requests, strict=False):
            prefix += f"{slot.list_texts()[0]} " * (type_counts[slot.type] > 1)
            span = Slot(slot.name, len(prefix), len(prefix + value))
            yield Turn(prefix + value, speaker, intent=intent, slots=[span])


def _select_balanced_dialogues(dialogues: Sequence[Dialogue], max_turn_count: int) -> list[Dialogue]:
    """Take a dialogue of each label in turn, until the data has `max_turn_count` turns."""
    indices_by_label = defaultdict(list)
    for index, dialogue in enumerate(dialogues):
        for label in sorted(collect_labels(dialogue) or _collect_negative_labels(dialogue)):
            indices_by_label[label].append(index)
    selected: set[int] = set()
    turn_count = 0
    for rank, indices in enumerate(zip_longest(*indices_by_label.values())):
        if turn_count >= max_turn_count and rank >= _MIN_DIALOGUES_PER_LABEL:
            break
        new_indices = set(indices) - selected - {None}
        turn_count += sum(len(dialogues[index].turns) for index in new_indices)
        selected |= new_indices
    return [dialogues[index] for index in sorted(selected)]


def _collect_negative_labels(dialogue: Dialogue) -> set[tuple[str, str]]:
    """Return a label for a `dialogue` that shows only what is not an intent or not a slot."""
    intents = [turn.intent for turn in dialogue.turns if turn.intent is not UNSET]
    if intents == [None]:  # several such turns probably include an intent that was missed
        return {("intent", OUT_OF_SCOPE)}
    return {("slots", "")} if not intents and any(turn.slots == [] for turn in dialogue.turns) else set()


def _warn_about_unmatched_labels(
    specification: LabelSpecification, dialogues: list[Dialogue], seeds: list[Dialogue], has_sample: bool
) -> None:
    slot_names = {
        slot.name
        for dialogue in chain(dialogues, seeds)
        for turn in dialogue.turns
        for slot in turn.slots or ()
    }
    if names := [slot.name for slot in specification.slots if slot.name not in slot_names]:
        logger.warning(
            "These slots are not learned, because the schema does not say which values they have: %s. "
            "Give each a `type`, `values` or `examples`, or use `turnsense annotate`.",
            ", ".join(names),
        )
    unmatched = set().union(*map(collect_labels, seeds)).difference(*map(collect_labels, dialogues))
    if has_sample and unmatched:
        logger.warning(
            "These labels are learned from the schema's text alone, so add examples: %s.",
            ", ".join(sorted({label for _, label in unmatched})),
        )
