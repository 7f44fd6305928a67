"""The notation of synonyms and templates: `(a|b|)` stands for a, b or nothing, and may be nested."""

import re
from random import Random

_INNERMOST_GROUP = re.compile(r"\(([^()]*)\)")


def sample_expansion(template: str, random: Random) -> str:
    """Return `template` with each group replaced by one of its alternatives."""
    while "(" in template:
        template, count = _INNERMOST_GROUP.subn(lambda match: random.choice(match[1].split("|")), template)
        if not count:
            raise ValueError(f"Unbalanced parentheses in template {template!r}")
    return template


def list_expansions(template: str) -> list[str]:
    """Return every text that `template` stands for."""
    match = _INNERMOST_GROUP.search(template)
    if match is None:
        return [" ".join(template.split())]
    prefix, suffix = template[: match.start()], template[match.end() :]
    return [text for option in match[1].split("|") for text in list_expansions(prefix + option + suffix)]
