"""Generate new values for a slot from its labelled ones, so that a few labels cover unseen forms."""

import re
from collections.abc import Sequence
from random import Random

from turnsense.entities.matcher import Match, find_matches
from turnsense.entities.normaliser import match_value
from turnsense.entities.numbers import DIGIT_WORDS, TEEN_WORDS, TENS_WORDS
from turnsense.tasks.slots.entity_statistics import get_entity_label

_GENERATION_PROBABILITY = 0.6
_SUFFICIENT_VALUE_COUNT = 100  # beyond this many distinct values, fewer are generated
_MIN_OPEN_VOCABULARY_SHARE = 0.7  # of distinct texts among a slot's labels, for new words to be invented
_SMALL_WORDS = (*list(DIGIT_WORDS)[:10], *TEEN_WORDS)
_FIELD = re.compile(r"\{(\w+)\}")
# Entity label or field -> its templates, separated by "|".
_TEMPLATES = {
    "date": "{weekday}|{shift} {weekday}|today|tomorrow|yesterday|day after tomorrow|{day_month}|{day_month}|"
    "{day_month} {year}|{weekday}, {day_month}|{weekday} the {nth}|{nth}|{nth} of {shift} month|"
    "in {count} {days}|{count} {days} ago|{count} {days} from now|{weekday} {shift} week|"
    "{year}-0{digit}-{two_digits}|{day}/{hour}/{year}",
    "time": "{hour} {meridiem}|{hour}{meridiem}|{clock}|{clock} {meridiem}|{clock}{meridiem}|"
    "{two_digits}:{minute}|{hour} {minute} {meridiem}|{hour} o'clock|noon|midday|"
    "{offset} {hour}|{offset} {hour} {meridiem}|{offset} {digit} in the morning|{hour_word} {meridiem}|"
    "{hour_word} thirty|{late_hour}:{minute} in the evening",
    "datetime": "{date} at {time}|{time} {date}|in {count} hours|in {count} minutes",
    "money": "{sign}{amount}|{amount}{sign}|{amount} {currency}|{spoken_amount} {currency}",
    "duration": "{count} {days}|{count} hours|{count} minutes|a week|half an hour",
    "period": "{shift} week|{shift} month|{shift} year|{month}|{month} {year}|last {count} {days}|"
    "next {count} {days}",
    "day_month": "{month} {nth}|{month} {day}|{nth} of {month}|{nth} {month}|{day} {month}|{month} the {nth}",
    "weekday": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday",
    "month": "January|February|March|April|May|June|July|August|September|October|November|December|"
    "Jan|Feb|Aug|Sep|Oct|Nov|Dec",
    "shift": "this|next|last",
    "days": "days|days|weeks|months",
    "clock": "{hour}:{minute}",
    "minute": "00|05|10|15|20|30|30|45|50",
    "meridiem": "am|pm|AM|PM|a.m.|p.m.",
    "offset": "half past|quarter past|quarter to|10 past|20 to|25 past",
    "sign": "$|£|€",
    "currency": "dollars|pounds|euros",
    "count": "{day}|{digit}|{hour_word}",
}
_FIELD_RANGES = {
    "digit": (2, 9),
    "hour": (1, 12),
    "late_hour": (5, 11),
    "day": (1, 28),
    "two_digits": (10, 23),
    "year": (1990, 2030),
}


class ValueGenerator:
    """Samples values for one slot, whose labelled `texts` may repeat."""

    def __init__(self, texts: Sequence[str], lookups: Sequence[str], value_type: str | None) -> None:
        self._texts = list(dict.fromkeys(texts))
        self._values = [*self._texts, *lookups]
        self._probability = _GENERATION_PROBABILITY * min(1, _SUFFICIENT_VALUE_COUNT / len(self._values))
        self._matches = {text: _find_entities(text, value_type) for text in self._texts}
        # A slot with one form, such as only weekdays, may differ from another slot by that form alone.
        forms = {_get_form(match) for matches in self._matches.values() for match in matches}
        self._varied_labels = {label for label, _ in forms if sum(label == other for other, _ in forms) > 1}
        self._is_open_vocabulary = len(self._texts) >= _MIN_OPEN_VOCABULARY_SHARE * len(texts)

    def sample_value(self, random: Random) -> str:
        """Return a labelled or listed value, or a new one of the same form."""
        if random.random() >= self._probability:
            return random.choice(self._values)
        text = random.choice(self._texts)
        if not self._matches[text]:
            return self._splice_words(text, random) if self._is_open_vocabulary else text
        for match in reversed(self._matches[text]):
            original, label = text[match.start : match.end], get_entity_label(match)
            if label == "number":
                original = _vary_number(original, match, random)
            elif label in _TEMPLATES and label in self._varied_labels:
                original = _expand_template(label, random)
            text = text[: match.start] + original + text[match.end :]
        return text

    def _splice_words(self, text: str, random: Random) -> str:
        """Give each capitalised word the ending of another value, which makes an unseen name."""

        def splice_word(word: re.Match[str]) -> str:
            other = re.findall("[a-z]{3,}", random.choice(self._texts)) or [word[0][1:]]
            ending: str = random.choice(other)
            return (
                word[0][: random.randint(1, len(word[0]) - 1)] + ending[random.randrange(len(ending) - 1) :]
            )

        return re.sub(r"\b[A-Z][a-z]{2,}\b", splice_word, text)


def _find_entities(text: str, value_type: str | None) -> Sequence[Match]:
    if not value_type:
        return ()
    match = match_value(value_type, text)
    return [match] if match and match.end - match.start >= len(text) - 1 else find_matches(text)


def _get_form(match: Match) -> tuple[str, tuple[str, ...]]:
    return get_entity_label(match), tuple(child.symbol for child in match.edge.children) if match.edge else ()


def _expand_template(name: str, random: Random) -> str:
    if name in _TEMPLATES:
        template = random.choice(_TEMPLATES[name].split("|"))
        return _FIELD.sub(lambda field: _expand_template(field[1], random), template)
    if name in _FIELD_RANGES:
        return str(random.randint(*_FIELD_RANGES[name]))
    if name == "hour_word":
        return _spell_number(random.randint(2, 12))
    if name == "nth":
        day = random.randint(1, 31)
        return f"{day}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(0 if 10 < day < 14 else day % 10, 'th') }"
    amount = int(10 ** random.uniform(0.5, 4))
    if name == "spoken_amount":
        return _spell_number(amount)
    return random.choice([f"{amount}", f"{amount:,}", f"{amount}.{random.randrange(100):02}"])


def _vary_number(text: str, match: Match, random: Random) -> str:
    """Return a number of about the same size. A large one is an amount, and may have decimals."""
    value = match.value[0]
    if not isinstance(value, int) or value < 2:  # "1" decides the plural of its noun
        return text
    if value > 20:
        return _expand_template("amount" if text[0].isdigit() else "spoken_amount", random)
    number = random.randint(2, max(12, value + 3))
    return str(number) if random.random() < 0.7 else _spell_number(number)


def _spell_number(number: int) -> str:
    for scale, word in ((1000, "thousand"), (100, "hundred and")):
        if number >= scale:
            count, remainder = divmod(number, scale)
            rest = f"{word} {_spell_number(remainder)}" if remainder else word.removesuffix(" and")
            return f"{_spell_number(count)} {rest}"
    if number < 20:
        return _SMALL_WORDS[number]
    return TENS_WORDS[number // 10 - 2] + (f" {_SMALL_WORDS[number % 10]}" if number % 10 else "")
