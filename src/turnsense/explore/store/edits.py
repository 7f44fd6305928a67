"""Decide whether a dialogue is an edit of another, such as a corrected, extended or redacted copy."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from turnsense.explore.store.tokens import Phrase, tokenise_text

_PLACEHOLDER_PATTERN = re.compile(
    r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|[*█]+|#{2,}|\b[xX]{3,}\b"
    r"|\b(?i:redacted)\b|\b(?:REMOVED|NAME|PERSON)(?:_?\d+)?\b"
)
_MIN_CORRECTION_SIMILARITY = 0.9
_MAX_CORRECTION_LENGTH = 2_000  # characters; SequenceMatcher takes quadratic time


def is_edit(old_texts: Sequence[str], new_texts: Sequence[str]) -> bool:
    """Return whether most turns of `old_texts` match a turn of `new_texts`.

    Equal turns match at any position. A redacted or corrected turn must keep its distance from the start or
    from the end. Half of the turns are enough if the others were only deleted.
    """
    old_turns, new_turns = list(map(tokenise_text, old_texts)), list(map(tokenise_text, new_texts))
    shared_turns = Counter(old_turns) & Counter(new_turns)
    old_indices, new_indices = (
        _find_unshared_indices(turns, shared_turns) for turns in (old_turns, new_turns)
    )
    match_count = shared_turns.total()
    for old_index in sorted(old_indices):
        for new_index in new_indices & {old_index, old_index + len(new_turns) - len(old_turns)}:
            if _is_edited_turn(old_texts[old_index], new_texts[new_index]):
                new_indices.remove(new_index)
                match_count += 1
                break
    return 2 * match_count + (not new_indices) > len(old_turns)


def _find_unshared_indices(turns: Sequence[Phrase], shared_turns: Counter[Phrase]) -> set[int]:
    seen_counts: Counter[Phrase] = Counter()
    indices = set()
    for index, turn in enumerate(turns):
        seen_counts[turn] += 1
        if seen_counts[turn] > shared_turns[turn]:
            indices.add(index)
    return indices


def _is_edited_turn(old_text: str, new_text: str) -> bool:
    return (
        _is_redaction(old_text, new_text)
        or _is_redaction(new_text, old_text)
        or _is_correction(tokenise_text(old_text), tokenise_text(new_text))
    )


def _is_redaction(text: str, redacted_text: str) -> bool:
    """Return whether `redacted_text` is `text` with placeholders for some words, or without at most half."""
    unmasked_text, placeholder_count = _PLACEHOLDER_PATTERN.subn(" ", redacted_text)
    tokens, remaining_tokens = tokenise_text(text), tokenise_text(unmasked_text)
    token_iterator = iter(tokens)
    is_subsequence = all(token in token_iterator for token in remaining_tokens)
    return is_subsequence and (placeholder_count > 0 or 2 * len(remaining_tokens) >= len(tokens))


def _is_correction(old_tokens: Phrase, new_tokens: Phrase) -> bool:
    """Return whether the turns differ by a few letters. A different number makes a different turn."""
    if list(filter(str.isdigit, old_tokens)) != list(filter(str.isdigit, new_tokens)):
        return False
    old_text, new_text = (" ".join(tokens)[:_MAX_CORRECTION_LENGTH] for tokens in (old_tokens, new_tokens))
    matcher = SequenceMatcher(None, old_text, new_text, autojunk=False)
    return all(ratio() >= _MIN_CORRECTION_SIMILARITY for ratio in (matcher.quick_ratio, matcher.ratio))
