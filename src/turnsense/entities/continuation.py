"""Entities that run over consecutive turns of one speaker, as in "two hundred" and then "and fifty"."""

from msgspec import Struct

from turnsense.entities.matcher import Match, find_matches, get_parts

_MAX_PREFIX_LENGTH = 120  # characters


class SpeechTail(Struct):
    """The end of the latest speaker's consecutive turns."""

    speaker: str | None = None
    text: str = ""

    def append_turn(self, speaker: str | None, text: str, linked_prefix: str = "") -> str:
        """Record a turn, and return the text that precedes it, or "" after a change of speaker.

        `linked_prefix` is the utterance's earlier text, which may lie before another speaker's backchannel.
        """
        prefix = linked_prefix or (self.text if speaker is not None and speaker == self.speaker else "")
        joined = f"{prefix} {text}".strip()
        self.speaker = speaker
        self.text = (
            joined if len(joined) <= _MAX_PREFIX_LENGTH else joined[-_MAX_PREFIX_LENGTH:].partition(" ")[2]
        )
        return prefix


def find_continued_matches(prefix: str, text: str) -> list[Match]:
    """Return the entity that starts in `prefix` and ends in `text`, then those of its parts that do too.

    Offsets are in `prefix + " " + text`. Two numbers are not joined into an ambiguous one.
    """
    continued: list[Match] = []
    matches = list(find_matches(f"{prefix} {text[:_MAX_PREFIX_LENGTH]}")) if prefix else []
    while match := next((match for match in matches if match.start < len(prefix) < match.end), None):
        if match.edge and match.type == "number" and isinstance(match.value, tuple) and len(match.value) > 1:
            break
        continued.append(match)
        matches = get_parts(match)
    return continued
