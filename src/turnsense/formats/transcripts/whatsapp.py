"""WhatsApp exports from Android and iOS in any locale, and other chat logs that date every message."""

import re
from collections import Counter
from itertools import pairwise

from turnsense.formats.speakers import is_capitalised
from turnsense.formats.transcripts.headings import RULE
from turnsense.formats.transcripts.lines import Line

_DATE = r"\d{1,4}(?:[./-]|[年년]) ?\d{1,2}(?:(?:[./-]|[月월]) ?\d{1,4})?[.日일]?"
_TIME = r"\d{1,2}(?:[:.]| ?h ?)\d\d(?:[:.]\d\d)?"
_WORDS = r"[^\d\[\]:–-]{0,20}?"  # a comma, a word for "at", or a day period such as "p. m."
_TIMESTAMP = rf"{_DATE}(?!\d){_WORDS}{_TIME}{_WORDS}|{_TIME}{_WORDS},\s{_DATE}"
_PREFIX = re.compile(rf"\[(?P<bracketed>{_TIMESTAMP})\]\s*(?:-\s)?|(?P<plain>{_TIMESTAMP})\s[-–]\s")
_MESSAGE = re.compile(r"(?P<speaker>[^:：\"“”„«»]{1,60})(?::(?![/\d])\s?|：)")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# iOS starts a notice or an attachment with a direction mark. Android's are recognised by their text.
_IOS_NOTICE_MARKS = ("\u200e", "\u200f")
_NOTICE = re.compile(
    r"<[^<>\d]+ [^<>]+>|<[^\x00-\x7f<>]+>|null|[\w .-]+\.\w{3,4} \([^()\d]+ [^()\d]+\)"
    r"|(?:image|video|audio|sticker|GIF|document|Contact card) omitted|Missed (?:voice|video) call"
    r"|.{1,200}\u200edocument omitted"
    r"|(?:This message was deleted|You deleted this message)\.?|Messages .{0,60}end-to-end encrypt.*"
)
_TRAILING_NOTICE = re.compile(r"\s(?:[\u200e\u200f](?:<[^<>]+>|\w+ omitted)|<This message was edited>)$")


def parse_whatsapp_lines(lines: list[str], notes: Counter[str]) -> list[Line] | None:
    """Return the parsed `lines`, or None if they are not a chat export. Counts omitted notices in `notes`."""
    plain_lines = [_DIRECTION_MARKS.sub("", line).strip() for line in lines]
    prefixes = [_PREFIX.match(line) for line in plain_lines]
    messages = [prefix and _MESSAGE.match(prefix.string, prefix.end()) for prefix in prefixes]
    if not any(messages) or not (prefixes[0] or sum(map(bool, prefixes)) * 2 > len(lines)):
        return None
    speakers = {message["speaker"] for message in messages if message}
    parsed_lines: list[Line] = []
    is_in_notice = False
    rows = zip(lines, plain_lines, messages, pairwise([*prefixes, None]), strict=True)
    for line, plain_line, message, (prefix, next_prefix) in rows:
        if not prefix:
            if RULE.fullmatch(plain_line) and not next_prefix and parsed_lines:  # inside a message
                parsed_lines[-1] = parsed_lines[-1]._replace(text=f"{parsed_lines[-1].text} {plain_line}")
            elif not is_in_notice:
                parsed_lines.append(Line(_remove_trailing_notice(line)))
            continue
        text = ""
        is_in_notice = not message or _describes_action(message["speaker"], speakers)
        if message and not is_in_notice:
            colon_count = plain_line.count(":", 0, message.end()) + plain_line.count("：", 0, message.end())
            marked_text = re.split("[:：]", line, maxsplit=colon_count)[-1].strip()
            is_notice = marked_text.startswith(_IOS_NOTICE_MARKS) or _NOTICE.fullmatch(marked_text)
            # An attachment's caption can follow on the next line, so the turn is started without text.
            text = "" if is_notice else _remove_trailing_notice(marked_text)
            timestamp = prefix["bracketed"] or prefix["plain"]
            parsed_lines.append(Line(text, True, message["speaker"], timestamp=timestamp))
        if not text and not (message and message.end() == len(plain_line)):
            notes["System notices and attachment placeholders were omitted: {count}."] += 1
    return parsed_lines


def _remove_trailing_notice(text: str) -> str:
    return _DIRECTION_MARKS.sub("", _TRAILING_NOTICE.sub("", text)).strip()


def _describes_action(name: str, speakers: set[str]) -> bool:
    """Return whether `name` is the start of a notice with a colon, as in `Ana changed the subject to: X`."""
    words = name.split()
    if len(words) < 4 or is_capitalised(name):
        return False
    return words[0] == "You" or any(" ".join(words[:count]) in speakers for count in range(1, len(words) - 2))
