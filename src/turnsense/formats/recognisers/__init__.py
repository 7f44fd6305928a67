"""JSON from speech recognisers. `layouts.LAYOUTS` describes each vendor's response."""

import re
from collections.abc import Iterator
from typing import Any

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.extra_fields import get_unused_fields
from turnsense.formats.json_paths import find_values, get_value
from turnsense.formats.json_records import Json, Records
from turnsense.formats.recognisers.items import extract_turns
from turnsense.formats.recognisers.layouts import ENVELOPES, LAYOUTS, Layout
from turnsense.formats.source import Source

_PRIVATE_KEY = re.compile(
    r"(account|instance|project)_?id$|ur[il]s?$|^webhook|auth_headers|notification_config", re.IGNORECASE
)
_PRIVATE_VALUE = re.compile(r"arn:aws|\w+://\S*[?@]")  # an account id, or a URL with a signature or password


def matches(record: Json, source: Source) -> bool:
    return bool(_find_responses(record))


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    for location, record in records:
        with source.locate_errors(location):
            responses = _find_responses(record)
            if not responses:
                raise InputError(f"Expected a speech recogniser's response, not the keys {list(record)[:6]}.")
            for number, (response, layout) in enumerate(responses, 1):
                id = f"{source.id or ''}/{number}" if len(responses) > 1 else source.id
                turns = extract_turns(layout.preprocess(response), layout, source.notes)
                yield source.validate_dialogue(Dialogue(turns, id, _extract_meta(response, layout) or None))


def _find_responses(record: Json) -> list[tuple[Json, Layout]]:
    """Return `record` with its layout or, if it is an envelope, each response in it."""
    for path in ("", *ENVELOPES):
        candidates = (value for _, value in find_values(record, path) if isinstance(value, dict))
        if responses := [(each, layout) for each in candidates if (layout := _find_layout(each))]:
            return responses
    return []


def _find_layout(response: Json) -> Layout | None:
    """Return the first matching layout that has items or, for a silent recording, the first that matches."""
    empty_layout = None
    for layout in LAYOUTS:
        if get_value(response, layout.marker) is None or response.keys() & layout.excluded_keys:
            continue
        if layout.predicate and not layout.predicate(response):
            continue
        container = get_value(response, layout.items.partition("*")[0])
        if isinstance(container, list) or not layout.items:
            values = [value for _, value in find_values(response, layout.items)]
            if any(values):
                return layout
            if values or not container:
                empty_layout = empty_layout or layout
        elif layout.predicate:
            empty_layout = empty_layout or layout
    return empty_layout


def _extract_meta(response: Json, layout: Layout) -> Json:
    meta: Json = {}
    for path in layout.meta:
        if isinstance(fields := get_value(response, path), dict):
            item_key = layout.items.removeprefix(path).lstrip(".").partition(".")[0]
            meta |= get_unused_fields(fields, {item_key, *layout.omitted_meta_keys})
    return get_unused_fields(_remove_private_fields(meta), ())


def _remove_private_fields(value: Any) -> Any:
    """Return `value` without account ids, URLs that may be signed, and webhook settings, at any depth."""
    if isinstance(value, list):
        return [_remove_private_fields(item) for item in value if not _is_private_value(item)]
    if isinstance(value, dict):
        return {
            key: _remove_private_fields(item)
            for key, item in value.items()
            if not (_PRIVATE_KEY.search(key) or _is_private_value(item))
        }
    return value


def _is_private_value(value: Any) -> bool:
    return isinstance(value, str) and bool(_PRIVATE_VALUE.match(value))
