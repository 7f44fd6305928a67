"""Redact a recogniser's word list, which repeats the text of a turn one word at a time."""

from typing import Any

from turnsense.dialogue import split_name_words
from turnsense.redaction.tokens import split_text_words
from turnsense.text.edits import EditedText
from turnsense.text.placeholders import PLACEHOLDER

# Other renderings of the text, such as subword tokens and rejected hypotheses, cannot be aligned with it.
_RENDERING_KEYS = frozenset((
    "tokens", "tokenids", "chars", "characters", "phones", "phonemes", "alternatives", "nbest", "lexical",
    "itn", "maskeditn", "display", "displaywords",
))  # fmt: skip
_WORD_KEYS = frozenset(("word", "text", "punctuatedword", "content", "value", "token", "displaytext"))


def redact_word_timings(extra: dict[str, Any], text: EditedText) -> dict[str, Any]:
    """Return the `extra` of a turn whose `text` is edited, with placeholders in `words` and no renderings."""
    kept_words = set(split_text_words(text.text))
    placeholders = {
        word: placeholder
        for start, end, placeholder in reversed(text.edits)
        for word in split_text_words(text.original[start:end])
    }

    def redact_word(word: str) -> str:
        # A word that the text lacks may be a private one in another spelling, such as "five" for "5".
        for part in split_text_words(word):
            if part in placeholders or part not in kept_words:
                return placeholders.get(part, text.edits[0][2])
        return word

    def redact_item(item: Any, is_word: bool, is_in_list: bool) -> Any:
        if isinstance(item, list):
            return [redact_item(child, is_word, is_in_list) for child in item]
        if not isinstance(item, dict):
            return (
                redact_word(item)
                if is_word and isinstance(item, str) and not PLACEHOLDER.fullmatch(item)
                else item
            )
        names = {key: "".join(split_name_words(str(key))) for key in item}
        return {
            key: redact_item(
                item[key],
                name == "words" or (is_in_list and name in _WORD_KEYS),
                is_in_list or name == "words",
            )
            for key, name in names.items()
            if name not in _RENDERING_KEYS or not isinstance(item[key], list | str)
        }

    redacted: dict[str, Any] = redact_item(extra, False, False)
    return redacted
