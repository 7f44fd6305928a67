"""Remove personal data from the fields outside the turns' text, such as `meta`, `extra` and `state`."""

import re
from collections.abc import Mapping
from typing import Any

from turnsense.dialogue import get_value_key, split_name_words
from turnsense.redaction.addresses import find_formatted_addresses
from turnsense.redaction.detection import detect_spans
from turnsense.redaction.names import is_dictionary_word
from turnsense.redaction.placeholders import PlaceholderRegistry
from turnsense.redaction.tokens import (
    Transcript,
    fold_word,
    normalise_characters,
    split_parts,
)
from turnsense.redaction.vocabulary import FUNCTION_WORDS, NUMBER_WORDS
from turnsense.text.edits import EditedText

_PROSE = re.compile(r"[^\W\d_]{2}[,.:]? \S+ \S|^\(?\+\d[\d ()-]{7}|\d{3}[)-] ?\d{3}-\d{4}$")
_MIN_DIGIT_COUNT = 4
_MIN_EMBEDDED_DIGIT_COUNT = 7


class FieldRedactor:
    """Replaces the copies of a dialogue's known values in JSON values."""

    def __init__(self, registry: PlaceholderRegistry) -> None:
        self._registry = registry
        self._replacements: dict[str, str] = {}  # of a whole string, by `get_value_key`
        self._phrases: dict[tuple[str, ...], str] = {}
        self._phrase_lengths: dict[str, set[int]] = {}  # by first word
        self._numbers: dict[str, str] = {}
        self._words: dict[str, str] = {}  # each word of each value
        self._results: dict[tuple[str, bool], str] = {}
        self.name_words: set[str] = set()

    def add_replacement(self, text: str, replacement: str) -> None:
        """Replace any field that equals `text`, except a short number, which may equal it by chance."""
        key = get_value_key(text)
        if key not in NUMBER_WORDS and not (key.isdigit() and len(key) < _MIN_DIGIT_COUNT):
            self._replacements.setdefault(key, replacement)

    def add_value(self, type: str, value: str, text: str, placeholder: str) -> None:
        """Replace the `value` that was written as `text`, also inside longer strings."""
        self.add_replacement(text, placeholder)
        words = [word for word, _, _ in split_parts(text)]
        phrases = [words, [word for word, _, _ in split_parts(value)]]
        if type == "NAME":
            self.name_words.update(value.split())
            phrases += [[word] for word in words if len(word) > 1] + [["".join(words)]]
        for word in words:
            self._words.setdefault(word, placeholder)
        for phrase in phrases:
            if len(phrase) == 1 and type == "NAME":
                self.add_replacement(phrase[0], placeholder)
            if len(phrase) == 1 and phrase[0].isdigit():
                digits = phrase[0]
                for copy in (digits, digits[-10:]) if len(digits) >= _MIN_DIGIT_COUNT else ():
                    self._numbers.setdefault(copy, placeholder)
            elif len(phrase) > 1 or (
                phrase and phrase[0] not in FUNCTION_WORDS and phrase[0] not in NUMBER_WORDS
            ):
                self._phrases.setdefault(tuple(phrase), placeholder)
                self._phrase_lengths.setdefault(phrase[0], set()).add(len(phrase))

    def redact_labels(self, labels: Mapping[str, Any]) -> dict[str, Any]:
        """Redact categorical values: "pay bill" stays although a caller's name is Bill."""
        return {
            key: value if isinstance(value, str) and self._is_term(value) else self.redact_value(value)
            for key, value in labels.items()
        }

    def redact_value(self, value: Any, *, is_word_list: bool | None = False) -> Any:
        """Return a copy of the JSON `value` without personal data.

        With `is_word_list`, a string that is one word of a known value is replaced too. None means that
        this applies inside lists, where a recogniser may repeat the whole dialogue.
        """
        if isinstance(value, str):
            word = fold_word(value.strip(" .,?!")) if is_word_list else ""
            return self._words.get(word) or self.redact_string(value)
        if isinstance(value, Mapping):
            return {
                self._redact_key(key): self.redact_value(child, is_word_list=is_word_list)
                for key, child in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.redact_value(child, is_word_list=is_word_list is not False) for child in value]
        if isinstance(value, int | float) and not isinstance(value, bool):
            digits = str(value).removesuffix(".0")
            # A short number such as an offset may equal a known one by chance.
            if len(digits) > _MIN_DIGIT_COUNT and digits.isdigit():
                return self._find_number(digits) or value
        return value

    def redact_string(self, text: str, *, is_detected: bool = True) -> str:
        """Replace the known values in `text` and, if `is_detected`, what the detectors find in it."""
        if (text, is_detected) not in self._results:
            result = self._replacements.get(get_value_key(text))
            if result is None:
                result = self._replace_known_values(
                    self._replace_detected_values(text) if is_detected else text
                )
            self._results[text, is_detected] = result
        return self._results[text, is_detected]

    def _redact_key(self, key: Any) -> Any:
        if not isinstance(key, str) or (key.islower() and is_dictionary_word(key)) or self._is_term(key):
            return key
        return self.redact_string(key, is_detected=False)

    def _is_term(self, text: str) -> bool:
        """Return whether `text` consists of dictionary words, and is not a known value as a whole."""
        return get_value_key(text) not in self._replacements and all(
            map(is_dictionary_word, split_name_words(text))
        )

    def _replace_detected_values(self, text: str) -> str:
        if _PROSE.search(normalise_characters(text).strip()):
            spans = detect_spans(Transcript([(None, text)]), self.name_words)
        else:
            spans = (
                [span for span in find_formatted_addresses(text) if span.type == "EMAIL"]
                if "@" in text
                else []
            )
        edits = [
            (span.start, span.end, self._registry.assign_placeholder(span.type, span.value)) for span in spans
        ]
        return EditedText(text, edits).text

    def _replace_known_values(self, text: str) -> str:
        parts = split_parts(text)
        words = [word for word, _, _ in parts]
        edits, index = [], 0
        while index < len(parts):
            placeholder, length = self._find_number(words[index]) if words[index].isdigit() else None, 1
            for phrase_length in sorted(self._phrase_lengths.get(words[index], ())):
                phrase = tuple(words[index : index + phrase_length])
                if phrase in self._phrases:
                    placeholder, length = self._phrases[phrase], len(phrase)
            if placeholder:
                edits.append((parts[index][1], parts[index + length - 1][2], placeholder))
            index += length
        return EditedText(text, edits).text

    def _find_number(self, digits: str) -> str | None:
        """Return the placeholder of a known number that `digits` equals or, if it is long, contains."""
        lengths = range(min(len(digits), 20), _MIN_EMBEDDED_DIGIT_COUNT - 1, -1) if self._numbers else ()
        parts = (
            digits[start : start + length] for length in lengths for start in range(len(digits) - length + 1)
        )
        return self._numbers.get(digits) or next(filter(None, map(self._numbers.get, parts)), None)
