"""Refine the tagger's spans with built-in entities, so that a slot holds a whole entity of a fitting type.

Each decision combines the tagger's probabilities with smoothed counts from the training data, so the
counts matter most where the tagger had few labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from turnsense.backend.graph import Array
from turnsense.dialogue import split_name_words
from turnsense.entities.matcher import find_matches
from turnsense.entities.normaliser import match_value
from turnsense.tasks.slots.entity_statistics import (
    NO_ENTITY,
    NO_RANGE,
    RANGE_END,
    RANGE_START,
    SPLIT,
    WIDER,
    Unit,
    create_unit,
    iterate_boundaries,
    split_unit,
)
from turnsense.tasks.slots.schema import EntityCounts, SlotType
from turnsense.tasks.slots.spans import ScoredSpan, TaggerOutput
from turnsense.text.tokens import get_token_span

_POSITIONS = (RANGE_START, RANGE_END, NO_RANGE)
_START_NAME_WORDS = frozenset({"from", "start", "begin", "since", "min", "earliest"})
_END_NAME_WORDS = frozenset({"to", "end", "until", "max", "latest"})
_TAGGER_WEIGHT = 1.5  # the pseudo-count of the tagger's opinion in a yes-or-no decision
# The tagger seldom learns "from" and "to" from fewer labels than this, so the position then weighs more.
_FEW_LABEL_COUNT = 30
_TYPE_EXPONENT = 0.5  # the tagger is overconfident, and has seen the same evidence as the counts
_MIN_LIKELIHOOD = 0.02  # any slot may follow "from", and a name or a title may be "April" or "1917"
_MIN_PRIOR_ODDS, _MAX_PRIOR_ODDS = 0.25, 20  # with many labels, the tagger has learned the prior itself
_MIN_PRESENCE = 1 / (1 + _MAX_PRIOR_ODDS)  # below it, no prior makes an entity a slot
# A form of span is usual for a slot if it has this share of its labels, or enough for the tagger to learn.
_MIN_SHARE, _LEARNABLE_COUNT = 0.2, 10
_MIN_MIXED_SHARE = 0.03  # if the minority of the labels has this share, the tagger alone decides


class EntitySpanRefiner:
    """With `counts` None, as in a format-1 model, it only joins the pieces of a value."""

    def __init__(
        self, slot_types: Sequence[SlotType], value_types: Mapping[str, str], counts: EntityCounts | None
    ) -> None:
        self._value_types = [value_types.get(slot_type.name) for slot_type in slot_types]
        self._counts = counts
        self._features = counts.slot_features if counts else [{} for _ in slot_types]
        self._entity_totals = sum(map(self._get_counts, _POSITIONS), np.zeros(len(slot_types)))
        self._totals = totals = self._entity_totals + self._get_counts(NO_ENTITY)
        usual_counts = np.minimum(_MIN_SHARE * totals, _LEARNABLE_COUNT)
        self._is_splitter = self._get_counts(SPLIT) >= np.maximum(usual_counts, 2)
        self._is_wide = self._get_counts(WIDER) + self._get_counts(NO_ENTITY) >= usual_counts
        self._text_likelihoods = np.minimum((2 * self._get_counts(NO_ENTITY) + 1) / (totals + 1), 1)
        priors = np.array([_get_position_prior(slot_type) for slot_type in slot_types])
        self._position_likelihoods = {
            position: (self._get_counts(position) + priors[:, index])
            / (self._entity_totals + priors.sum(axis=1))
            for index, position in enumerate(_POSITIONS)
        }
        labels = {label for features in self._features for label in features}
        self._label_counts = {label: self._get_counts(label) for label in labels}
        self._distinct_types = sorted(filter(None, set(self._value_types)))
        self._is_untyped = np.array([value_type is None for value_type in self._value_types])
        self._is_active = bool(self._distinct_types or self._entity_totals.any())
        # Their arguments have few values, and their results are not modified.
        self._get_fits = lru_cache(None)(self._compute_fits)
        self._get_likelihoods = lru_cache(None)(self._compute_likelihoods)

    def _get_counts(self, feature: str) -> Array:
        return np.array([features.get(feature, 0) for features in self._features], np.float64)

    def refine_spans(self, output: TaggerOutput, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        """Return the refined `spans`, which are in order and do not overlap."""
        if not self._is_active or not (
            spans or output.compute_max_presence(0, len(output.text)) >= _MIN_PRESENCE
        ):
            return spans
        refined: list[ScoredSpan] = []
        used: set[ScoredSpan] = set()
        index = 0
        for match in find_matches(output.text):
            while index < len(spans) and spans[index].end <= match.start:
                index += 1
            stop = index
            while stop < len(spans) and spans[stop].start < match.end:
                stop += 1
            if index < stop or output.compute_max_presence(match.start, match.end) >= _MIN_PRESENCE:
                used.update(spans[index:stop])
                refined += self._refine_unit(output, create_unit(output.text, match), spans[index:stop])
        for span in spans:
            if span not in used and (rescored := self._rescore_text(output, span)):
                refined.append(rescored)
        return _merge_overlaps(refined)

    def _refine_unit(self, output: TaggerOutput, unit: Unit, spans: list[ScoredSpan]) -> Iterator[ScoredSpan]:
        spans = [span for span in spans if span.start < unit.end and unit.start < span.end]
        if any(self._is_splitter[span.label] for span in spans):
            yield from spans  # the labels divide such entities, as into a month and a day
            return
        phrase = output.text[unit.match.start : unit.end]
        fitting_types = tuple([name for name in self._distinct_types if match_value(name, phrase)])
        fits = self._get_fits(fitting_types)
        if (parts := split_unit(output.text, unit)) and self._is_split(unit, spans, fits):
            if len(spans) == 1 and self._is_value_across_parts(output.text, spans[0], parts):
                yield spans[0]
                return
            for part in parts:
                yield from self._refine_unit(output, part, spans)
            yield from (
                span
                for span in spans
                if self._is_wide[span.label]
                and not any(span.start < part.end and part.start < span.end for part in parts)
            )
        elif self._counts is None:
            is_one_value = len({span.label for span in spans}) == 1 and fits[spans[0].label]
            yield from [_cover_unit(unit, spans)] if is_one_value else spans
        elif wider := [span for span in spans if self._is_wider(span, unit)]:
            yield _cover_unit(unit, wider)
        elif span := self._classify_unit(output, unit, spans, fitting_types):
            yield span

    def _is_value_across_parts(self, text: str, span: ScoredSpan, parts: Sequence[Unit]) -> bool:
        """Whether `span` is one value although it overlaps two parts, as in "this [evening 5:15]"."""
        value_type = self._value_types[span.label]
        is_across = sum(span.start < part.end and part.start < span.end for part in parts) > 1
        return (
            is_across
            and value_type in ("date", "time")
            and bool(match_value(value_type, text[span.start : span.end]))
        )

    def _is_wider(self, span: ScoredSpan, unit: Unit) -> bool:
        return bool(self._is_wide[span.label]) and (span.start < unit.match.start or unit.end < span.end)

    def _compute_fits(self, value_types: tuple[str, ...]) -> Array:
        """Return whether each slot has one of `value_types`."""
        return np.array([value_type in value_types for value_type in self._value_types], bool)

    def _compute_likelihoods(
        self, label: str, position: str, fitting_types: tuple[str, ...], has_few_labels: bool
    ) -> Array:
        """Return each slot's likelihood of an entity with `label` at `position`."""
        fits = self._get_fits(fitting_types)
        pseudo_counts = np.where(fits, 1 + 0.1 * self._totals, np.where(self._is_untyped, 0.1, 0.02))
        label_likelihoods = (self._label_counts.get(label, 0) + pseudo_counts) / (self._totals + 1)
        label_likelihoods = np.maximum(label_likelihoods, _MIN_LIKELIHOOD * self._is_untyped)
        position_likelihoods = self._position_likelihoods[position] + _MIN_LIKELIHOOD
        likelihoods: Array = label_likelihoods * position_likelihoods ** (1.5 if has_few_labels else 0.5)
        return likelihoods

    def _decide(self, key: str, tagger_probability: float) -> bool:
        no_count, yes_count = self._counts.decisions.get(key, (0, 0)) if self._counts else (0, 0)
        if min(no_count, yes_count) >= max(_MIN_MIXED_SHARE * (no_count + yes_count), 2):
            return tagger_probability > 0.5
        return yes_count - no_count + _TAGGER_WEIGHT * (2 * tagger_probability - 1) > 0

    def _is_split(self, unit: Unit, spans: list[ScoredSpan], fits: Array) -> bool:
        """Whether the parts of `unit` are separate values, as a date and its time often are."""
        is_covered = len(spans) == 1 and spans[0].start <= unit.start and unit.end <= spans[0].end
        can_hold = [
            fits[span.label]
            or (self._is_untyped[span.label] and (is_covered or unit.label in self._features[span.label]))
            for span in spans
        ]
        if unit.label in ("money", "duration"):  # labels may have the number with or without its unit
            return self._decide(f"split {unit.label}", not is_covered)
        return self._decide(f"split {unit.label}", not all(can_hold) if spans else not fits.any())

    def _classify_unit(
        self, output: TaggerOutput, unit: Unit, spans: list[ScoredSpan], fitting_types: tuple[str, ...]
    ) -> ScoredSpan | None:
        assert self._counts is not None
        presence, types = output.score_span(unit.start, unit.end)
        fits = self._get_fits(fitting_types)
        presence = max([presence, *(span.confidence for span in spans if fits[span.label])])
        no_count, yes_count = self._counts.decisions.get(f"slot {unit.label}", (0, 0))
        prior_odds = min(max((yes_count + 1) / (no_count + 1), _MIN_PRIOR_ODDS), _MAX_PRIOR_ODDS)
        presence = _scale_odds(presence, prior_odds)
        if presence < 0.5:
            return None
        has_few_labels = self._totals.item(types.argmax()) < _FEW_LABEL_COUNT
        likelihoods = self._get_likelihoods(unit.label, unit.position, fitting_types, has_few_labels)
        scores = types**_TYPE_EXPONENT * likelihoods
        label = int(scores.argmax())
        start, end = unit.start, unit.end
        for key, boundary_start, boundary_end in iterate_boundaries(output.text, unit):
            probability = output.compute_presence(
                *get_token_span(output.tokens, boundary_start, boundary_end)
            )
            is_word = boundary_start < unit.start  # a full stop is included only if the labels have it
            if self._decide(key, probability if is_word or key in self._counts.decisions else 0):
                start, end = min(start, boundary_start), max(end, boundary_end)
        return ScoredSpan(start, end, label, presence * scores.item(label) / float(scores.sum()))

    def _rescore_text(self, output: TaggerOutput, span: ScoredSpan) -> ScoredSpan | None:
        """Demand more confidence for a span without an entity in a slot whose labels all had one."""
        if self._text_likelihoods[span.label] == 1:
            return span
        presence, types = output.score_span(span.start, span.end)
        scores = types * self._text_likelihoods
        label = int(scores.argmax())
        presence = _scale_odds(presence, scores.item(label) / types.item(span.label))
        confidence = presence * scores.item(label) / float(scores.sum())
        return span._replace(label=label, confidence=confidence) if presence >= 0.5 else None


def _get_position_prior(slot_type: SlotType) -> tuple[float, float, float]:
    """Return pseudo-counts for `_POSITIONS`. A name such as `date_from` suggests the start of a range."""
    words = split_name_words(f"{slot_type.name} {slot_type.role or ''}")
    if _START_NAME_WORDS.intersection(words):
        return 4.0, 0.1, 0.3
    return (0.1, 4.0, 0.3) if _END_NAME_WORDS.intersection(words) else (0.3, 0.3, 2.0)


def _scale_odds(probability: float, ratio: float) -> float:
    return probability * ratio / (probability * ratio + 1 - probability)


def _cover_unit(unit: Unit, spans: Sequence[ScoredSpan]) -> ScoredSpan:
    best = max(spans, key=lambda span: span.confidence)
    return best._replace(start=min(unit.start, spans[0].start), end=max(unit.end, spans[-1].end))


def _merge_overlaps(spans: list[ScoredSpan]) -> list[ScoredSpan]:
    """Join overlapping spans of one slot, and clip those of different slots."""
    merged: list[ScoredSpan] = []
    for span in sorted(spans):
        if not merged or merged[-1].end <= span.start:
            merged.append(span)
        elif merged[-1].label == span.label:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        elif merged[-1].end < span.end:
            merged.append(span._replace(start=merged[-1].end))
    return merged
