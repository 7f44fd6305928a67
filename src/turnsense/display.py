"""Escape users' text for display, and render HTML pages that run no script and load nothing."""

from html import escape

# Control characters and direction overrides, which can control a terminal or reorder what is shown.
CONTROL_CHARACTERS = (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_INVALID_XML_CHARACTERS = (*range(0xD800, 0xE000), 0xFFFE, 0xFFFF)
_LINE_BREAKS = "\t\n\v\f\r\x85\u2028\u2029"
_SINGLE_LINE_TRANSLATION = dict.fromkeys(
    [*CONTROL_CHARACTERS, *_INVALID_XML_CHARACTERS], "\ufffd"
) | dict.fromkeys(map(ord, _LINE_BREAKS), " ")
PAGE_END = "</body>\n</html>\n"


def to_single_line(text: str) -> str:
    """Replace the line breaks and control characters in `text`, preserving its length and offsets."""
    return text.translate(_SINGLE_LINE_TRANSLATION)


def escape_html(value: str, max_length: int = 300) -> str:
    """Return `value` as one line of at most `max_length` characters, escaped for HTML or SVG."""
    return escape(to_single_line(value if len(value) <= max_length else value[: max_length - 1] + "…"))


def render_page_start(title: str, style: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape_html(title)}</title>
<style>
{style}</style>
</head>
<body>
"""


def render_page(title: str, style: str, body: str) -> str:
    return f"{render_page_start(title, style)}{body}\n{PAGE_END}"
