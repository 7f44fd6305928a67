"""Find the spans of built-in entities. Matching does not depend on the reference time."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from turnsense.entities import (
    dates,
    datetimes,
    durations,
    guards,
    holidays,
    money,
    numbers,
    periods,
    ranges,
    times,
)
from turnsense.entities.contacts import Contact, find_addresses, find_phone_numbers, is_spoken_phone_number
from turnsense.entities.date_expressions import Reference, create_monthly
from turnsense.entities.digits import scan_digit_sequences
from turnsense.entities.direction import Direction, infer_direction
from turnsense.entities.grammar import Edge, Grammar
from turnsense.entities.lexer import Lexemes, fold_text, split_words, tokenise_text
from turnsense.text.tokens import is_inside_word

_KEYWORD_CANDIDATE = re.compile(r"[a-z]+|[¼-¾⅓-⅛]")
_DIGIT = re.compile(r"[0-9]")
_ADDRESS_HINT = re.compile(r"\.[a-z0-9]{2}| dot |://")
_PHONE_HINT = re.compile(r"\d(?:[ .()-]{0,3}\d){6}")
_MEASUREMENT_UNITS = split_words("kg g mg mcg ml l km m cm mm mi ft lb lbs oz gb mb tb x f c p mph")
_CACHE_SIZE = 64  # the slot tagger, the normaliser and the entities task match the same chunk of turns
_PHRASE_CACHE_SIZE = 8192
_MAX_CACHED_WORD_COUNT = 12


class Root(NamedTuple):
    """A grammar symbol that is an entity. `resolve` returns each value that a match can have.

    `None` among those values stands for readings that cannot be listed.
    """

    type: str
    resolve: Callable[[Any, Reference], Sequence[Any]]
    guard: Callable[[guards.Context], bool] | None = None


class Match(NamedTuple):
    """An unresolved entity. `start` and `end` are offsets in the text."""

    root: Root
    start: int
    end: int
    value: Any
    edge: Edge | None = None
    lexemes: Lexemes | None = None

    @property
    def type(self) -> str:
        return self.root.type

    def get_direction(self) -> Direction:
        if self.edge is None or self.lexemes is None or self.type not in ("date", "datetime", "range"):
            return Direction.UNMARKED
        return infer_direction(self.lexemes.words, self.edge.start, self.edge.end)


def _list_values(values: Sequence[Any], _: Reference) -> Sequence[Any]:
    return values


def _wrap_value(value: Any, _: Reference) -> Sequence[Any]:
    return [value]


def _resolve_expression(expression: Any, reference: Reference) -> Sequence[Any]:
    return [*expression.resolve(reference), *([None] if getattr(expression, "has_zone", False) else [])]


def _resolve_date(expression: Any, reference: Reference) -> Sequence[Any]:
    return [period.first for period in expression.resolve(reference)]


def _resolve_clock(clock: times.Clock, _: Reference) -> Sequence[Any]:
    return [*map(times.to_time, clock.readings), *([None] if clock.has_zone else [])]


# Of two matches with the same span, the earlier symbol here wins.
ROOTS = {
    "<time_range>": Root("range", _resolve_expression, guards.accept_range),
    "<dated_range>": Root("range", _resolve_expression, guards.accept_range),
    "<datetime>": Root("datetime", _resolve_expression, guards.accept_datetime),
    "<future_datetime>": Root("datetime", _resolve_expression, guards.accept_future),
    "<now>": Root("datetime", _resolve_expression, guards.accept_now),
    "<dated_part>": Root("range", ranges.resolve_dated_part, guards.accept_date),
    "<date>": Root("date", _resolve_date, guards.accept_date),
    "<range>": Root("range", _resolve_expression, guards.accept_range),
    "<future_date>": Root("date", _resolve_date, guards.accept_future),
    "<short_date>": Root("date", _resolve_date, guards.accept_short_date),
    "<day_of_month>": Root("date", _resolve_date, guards.accept_day_of_month),
    "<clock_datetime>": Root("datetime", _resolve_expression, guards.accept_clock_datetime),
    "<time>": Root("time", _resolve_clock, guards.accept_time),
    "<clock>": Root("time", _resolve_clock, guards.accept_clock),
    "<period>": Root("range", _resolve_expression, guards.accept_period),
    "<bare_year>": Root("range", _resolve_expression, guards.accept_bare_year),
    "<open_range>": Root("range", _resolve_expression),
    "<day_part>": Root("range", ranges.resolve_day_part, guards.accept_day_part),
    "<money>": Root("money", lambda value, _: value.amounts, guards.accept_money),
    "<ordinal>": Root("ordinal", lambda value, _: [value.value], guards.accept_ordinal),
    "<duration>": Root("duration", _wrap_value, guards.accept_duration),
    "<amount>": Root("number", _list_values, guards.accept_amount),
    "<number_range>": Root("range", _resolve_expression, guards.accept_range),
}
_PRIORITIES = {symbol: index for index, symbol in enumerate(ROOTS)}
_LITERAL_ROOTS = {name: Root(name, _list_values) for name in ("email", "url", "phone", "number")}
# Symbols that are entities only as a part of another one.
_PART_ROOTS = ROOTS | {
    "<number>": Root("number", _wrap_value),
    "<signed_money>": ROOTS["<money>"],
    "<yearly_date>": ROOTS["<date>"],
    "<calendar_date>": ROOTS["<date>"],
    "<day>": Root("date", lambda day, reference: _resolve_date(create_monthly(day), reference)),
}
_PART_TYPES = {
    "range": ("datetime", "range", "date", "time", "money", "duration", "number"),
    "datetime": ("range", "date", "time", "duration"),
    "date": ("duration",),
    "money": ("number",),
    "duration": ("number",),
}


@cache
def _load_grammar() -> Grammar:
    modules = (numbers, money, durations, times, dates, holidays, periods, datetimes, ranges)
    return Grammar(rule for module in modules for rule in module.RULES)


@lru_cache(_CACHE_SIZE)
def find_matches(text: str) -> tuple[Match, ...]:
    """Return the longest matches in `text` that do not overlap, in order."""
    folded, grammar = fold_text(text), _load_grammar()
    has_digit = _DIGIT.search(folded)
    contacts: list[Contact] = []
    if _ADDRESS_HINT.search(folded):
        contacts += find_addresses(text, folded)
    if has_digit and _PHONE_HINT.search(folded):
        contacts += find_phone_numbers(folded)
    # A start, an end, a priority, and a match or else an edge with the index of its phrase's first word.
    candidates: list[tuple[int, int, int, Match | Edge, int]] = [
        (start, end, -1, Match(_LITERAL_ROOTS[name], start, end, values), 0)
        for name, start, end, values in contacts
    ]
    lexemes = Lexemes([], [])
    if has_digit or not grammar.keywords.isdisjoint(_KEYWORD_CANDIDATE.findall(folded)):
        words, spans = lexemes = tokenise_text(text, folded)
        candidates += [
            (match.start, match.end, len(ROOTS), match, 0) for match in _find_digit_matches(folded, lexemes)
        ]
        candidates += [
            (spans[offset + edge.start][0], spans[offset + edge.end - 1][1], priority, edge, offset)
            for offset, phrase in grammar.split_phrases(words)
            for priority, edge in _find_root_edges(phrase)
        ]
    if not candidates:
        return ()
    candidates.sort(key=lambda item: (item[0] - item[1], -item[0], item[2]))
    is_taken = bytearray(len(text))
    matches = []
    for start, end, _, match, offset in candidates:
        if is_taken.find(1, start, end) < 0:
            if isinstance(match, Edge):
                match = _create_match(ROOTS[match.symbol], match.shift(offset), lexemes)
            if _is_accepted(folded, match):
                is_taken[start:end] = b"\1" * (end - start)
                matches.append(match)
    return tuple(sorted(matches, key=lambda match: match.start))


@lru_cache(_CACHE_SIZE)
def find_whole_matches(text: str) -> tuple[Match, ...]:
    """Return each way to read all of `text` as one entity, best first, with no check of the context."""
    lexemes = tokenise_text(text, fold_text(text))
    sequences = [
        match._replace(root=_LITERAL_ROOTS["number"])
        for match in _find_digit_matches(fold_text(text), lexemes)
        if match.end - match.start == len(text)
    ]
    matches = [
        _create_match(ROOTS[edge.symbol], edge, lexemes)
        for _, edge in _find_root_edges(tuple(lexemes.words))
        if edge.end - edge.start == len(lexemes.words)
    ]
    return tuple(sequences + matches if text.isdigit() else matches + sequences)


def _find_root_edges(words: tuple[str, ...]) -> list[tuple[int, Edge]]:
    """Return the priority and the edge of each entity in `words`, best first. Short phrases recur."""
    return (_parse_short_phrase if len(words) <= _MAX_CACHED_WORD_COUNT else _parse_phrase)(words)


def _parse_phrase(words: tuple[str, ...]) -> list[tuple[int, Edge]]:
    edges = _load_grammar().parse_words(words)
    pairs = [(_PRIORITIES[edge.symbol], edge) for edge in edges if edge.symbol in ROOTS]
    return sorted(pairs, key=itemgetter(0))


_parse_short_phrase = lru_cache(_PHRASE_CACHE_SIZE)(_parse_phrase)


def get_parts(match: Match) -> list[Match]:
    """Return the entities that `match` consists of, such as the date and the time of a datetime."""
    lexemes, part_types = match.lexemes, _PART_TYPES.get(match.type)
    if match.edge is None or lexemes is None or part_types is None:
        return []

    def find_parts(edge: Edge) -> Iterator[Match]:
        for child in edge.children:
            root = _PART_ROOTS.get(child.symbol)
            if root and root.type in part_types and (child.start, child.end) != span:
                yield _create_match(root, child, lexemes)
            elif root is None or root.type == match.type:
                yield from find_parts(child)

    span = match.edge.start, match.edge.end
    parts = list(find_parts(match.edge))
    if match.type == "money" and [part.value for part in parts] != [match.value.amounts]:
        return []  # the 5 of "5 grand" is not the amount
    return parts


def _create_match(root: Root, edge: Edge, lexemes: Lexemes) -> Match:
    return Match(
        root, lexemes.spans[edge.start][0], lexemes.spans[edge.end - 1][1], edge.value, edge, lexemes
    )


def _find_digit_matches(folded: str, lexemes: Lexemes) -> Iterator[Match]:
    """Yield spoken digit sequences, and numerals that a JSON number would not preserve."""
    for start, end, digits in scan_digit_sequences(lexemes):
        if is_spoken_phone_number(folded, start, digits):
            yield Match(_LITERAL_ROOTS["phone"], start, end, (digits,))
        else:
            yield Match(_LITERAL_ROOTS["number"], start, end, _list_code_values(digits))
    for word, (start, end) in zip(*lexemes, strict=True):
        if len(word) > 2 and word.isdigit() and (word[0] == "0" or len(word) > numbers.MAX_DIGIT_COUNT):
            yield Match(_LITERAL_ROOTS["number"], start, end, _list_code_values(word))


def _list_code_values(digits: str) -> tuple[int | str | None, ...]:
    if len(digits) > numbers.MAX_DIGIT_COUNT:
        return digits, None
    return (int(digits), digits) if digits[0] == "0" else (int(digits),)


def _is_accepted(folded: str, match: Match) -> bool:
    if is_inside_word(folded, match.start):
        return False
    if match.edge is None or match.lexemes is None:
        return not is_inside_word(folded, match.end)
    context = guards.Context(match.lexemes.words, match.edge)
    if is_inside_word(folded, match.end) and context.following not in _MEASUREMENT_UNITS:
        return False
    if (
        context.previous == "-"
        and match.type == "number"
        and folded[match.start - 2 : match.start - 1].isalpha()
    ):
        return False  # "covid-19"
    return match.root.guard is None or match.root.guard(context)
