"""Write labelled turns and the lexicon as Rasa 3 NLU data."""

from collections.abc import Iterable
from typing import Any

import msgspec
import yaml
from msgspec import UNSET
from msgspec.structs import replace

from turnsense.dialogue import Dialogue, ModelSettings, Turn
from turnsense.formats.json_records import Json
from turnsense.formats.rasa import markup
from turnsense.formats.target import Target

_DEFAULT_INTENT_SEPARATOR = "+"
# The examples for each tuple of intent names, which is empty for out of scope, and encoded intent metadata.
_Examples = dict[tuple[tuple[str, ...], bytes], list[Json]]


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Quotes keep a value such as `1e3` a string in every version of YAML.
        style = "|" if data.endswith("\n") else None if data[:1].isalpha() and data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    examples: _Examples = {}
    tables: dict[tuple[str, str], dict[str, None]] = {}
    responses: Json = {}
    separator, out_of_scope_intent = _DEFAULT_INTENT_SEPARATOR, markup.FALLBACK
    for dialogue in dialogues:
        settings = dialogue.settings or ModelSettings()
        separator = settings.intent_separator or separator
        out_of_scope_intent = settings.out_of_scope_intent or out_of_scope_intent
        target.count_lost_fields(replace(dialogue, turns=[]), {"lexicon", "responses", "settings"})
        if settings.entity_types or settings.out_of_scope_threshold is not None:
            target.lost_counts["settings that belong in config.yml"] += 1
        if len(dialogue.turns) > 1:
            target.lost_counts["the order of turns in a dialogue"] += 1
        for turn in dialogue.turns:
            _add_example(turn, examples, target)
        if isinstance(dialogue.extra.get("responses"), dict):
            responses |= dialogue.extra["responses"]
        if lexicon := dialogue.lexicon:
            for kind, table in (
                ("synonym", lexicon.synonyms),
                ("regex", lexicon.patterns),
                ("lookup", lexicon.lookups),
            ):
                for name, entries in table.items():
                    tables.setdefault((kind, name), {}).update(dict.fromkeys(entries))
    nlu = [
        _build_intent_item(separator.join(names) if names else out_of_scope_intent, metadata, intent_examples)
        for (names, metadata), intent_examples in examples.items()
    ]
    for (kind, name), table_entries in tables.items():
        lines = [entry for entry in table_entries if _is_single_line(entry)]
        target.lost_counts.update(
            ["lexicon entries that do not fit a line"] * (len(table_entries) - len(lines))
        )
        nlu += [{kind: name, "examples": _format_block(lines)}] if lines else []
    document = {"version": "3.1", "nlu": nlu} | ({"responses": responses} if responses else {})
    text = yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1 << 30)
    target.file.write(text.encode())


def _add_example(turn: Turn, examples: _Examples, target: Target) -> None:
    if turn.intent is UNSET and turn.intents is None:
        target.lost_counts["turns with no intent"] += 1
        return
    text = (markup.format_markup(turn.text, turn.slots or []) or "").strip()
    if not text:
        target.lost_counts["turns that Rasa's markup cannot express"] += 1
        return
    metadata = turn.extra.get("metadata")
    if not (isinstance(metadata, dict) and metadata.keys() <= {"intent", "example"}):
        metadata = {}
    optional_keys = ("metadata" if metadata else "", "speaker" if turn.speaker == markup.USER else "")
    target.count_lost_fields(turn, {"text", "intent", "intents", "slots", *optional_keys})
    for slot in turn.slots or ():
        value_key = "value" if markup.has_scalar_value(slot) else ""
        target.count_lost_fields(slot, {"name", "start", "end", "text", "role", "group", value_key})
    example = {"text": text} | ({"metadata": metadata["example"]} if "example" in metadata else {})
    names = turn.intents if turn.intents is not None else [turn.intent] if turn.intent else []
    examples.setdefault((tuple(names), msgspec.json.encode(metadata.get("intent"))), []).append(example)


def _build_intent_item(name: str, metadata: bytes, examples: list[Json]) -> Json:
    item: Json = {"intent": name} | (
        {} if metadata == b"null" else {"metadata": msgspec.json.decode(metadata)}
    )
    fits_block = all(len(example) == 1 and _is_single_line(example["text"]) for example in examples)
    return item | {
        "examples": _format_block(example["text"] for example in examples) if fits_block else examples
    }


def _is_single_line(text: str) -> bool:
    return text.splitlines() == [text.strip()]


def _format_block(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in lines)
