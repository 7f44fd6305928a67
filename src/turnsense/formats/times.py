"""Parse and format numbers and offsets in seconds, as people and spreadsheets write them."""

import math
import re
import unicodedata

from turnsense.errors import InputError

CLOCK = r"\d{1,4}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,9})?"
_CLOCK = re.compile(CLOCK)
_DECIMAL = re.compile(r"\d{1,12}(?:\.\d+)?")
_GROUPED_DIGITS = re.compile(r"-?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


def parse_seconds(text: str, *, decimal_comma: bool = False) -> float:
    """Parse `62.5`, `62,5`, `62.5s`, `1:02.5` or `00:01:02,500`. Two parts are minutes and seconds."""
    if _DECIMAL.fullmatch(text):  # nearly every cell of a large table
        return float(text)
    normalised = unicodedata.normalize("NFKC", text).strip()
    if _CLOCK.fullmatch(normalised):
        parts = reversed(normalised.replace(",", ".").split(":"))
        return round(sum(float(part) * 60.0**power for power, part in enumerate(parts)), 6)
    return parse_number(
        normalised.removesuffix("s"), "a time such as 62.5 or 00:01:02.5", decimal_comma=decimal_comma
    )


def parse_number(text: str, expected: str = "a number", *, decimal_comma: bool = False) -> float:
    normalised = unicodedata.normalize("NFKC", text).strip()
    if match := _GROUPED_DIGITS.fullmatch(normalised):
        if len(re.findall("[,. ']", normalised)) > 1 or match[1] in " '":
            normalised = normalised.replace(match[1], "")
        elif match[1] == "," and not decimal_comma:
            raise InputError(
                f"The comma in {normalised!r} could mark decimals or thousands. "
                f"Write {normalised.replace(',', '.')} or {normalised.replace(',', '')}."
            )
    try:
        value = float(normalised.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"Expected {expected}, and found {text[:30]!r}. Correct it, or leave it empty.")
    return value


def format_clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
