"""The `nlu` list of Rasa's training data: examples, synonyms, lookup tables and regular expressions."""

import re
import unicodedata
from collections.abc import Iterator

from yaml import MappingNode, Node, SequenceNode

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.extra_fields import get_unused_fields
from turnsense.formats.json_records import Json
from turnsense.formats.rasa import nodes
from turnsense.formats.rasa.examples import ExampleConverter
from turnsense.formats.source import Source

_ITEM_KINDS = ("intent", "synonym", "regex", "lookup")


def read_nlu_section(section: Node | None, converter: ExampleConverter, source: Source) -> Iterator[Dialogue]:
    """Yield each example as a dialogue of one turn, and add the other items to `converter.lexicon`."""
    lexicon = converter.lexicon
    tables = {"synonym": lexicon.synonyms, "regex": lexicon.patterns, "lookup": lexicon.lookups}
    for node in nodes.get_items(section):
        with source.locate_errors(nodes.get_line_number(node)):
            item = nodes.get_mapping(node)
            kind = next((kind for kind in _ITEM_KINDS if kind in item), "")
            name = unicodedata.normalize("NFC", nodes.get_text(item.get(kind)).strip())
            if not name or "examples" not in item:
                raise InputError("Expected a named intent, synonym, regex or lookup, with its `examples`.")
            intent_metadata = (
                {"intent": nodes.convert_to_json(item["metadata"])} if "metadata" in item else {}
            )
            for line_number, example, metadata in _parse_examples(item["examples"], source):
                with source.locate_errors(line_number):
                    if kind == "intent":
                        turn = converter.convert_example(example, name)
                        turn.extra = get_unused_fields({"metadata": intent_metadata | metadata}, ())
                        yield Dialogue([turn])
                    else:
                        tables[kind].setdefault(name, []).append(
                            _validate_pattern(example) if kind == "regex" else example
                        )


def _parse_examples(node: Node, source: Source) -> Iterator[tuple[int, str, Json]]:
    if isinstance(node, SequenceNode):
        for example in node.value:
            fields = nodes.get_mapping(example) if isinstance(example, MappingNode) else {"text": example}
            if "text" not in fields:
                source.report_bad_record(
                    nodes.get_line_number(example),
                    "Expected `text:` in this example, or `|` after `examples:`.",
                )
                continue
            metadata = {"example": nodes.convert_to_json(fields["metadata"])} if "metadata" in fields else {}
            yield nodes.get_line_number(example), nodes.get_text(fields["text"]).strip(), metadata
        return
    if getattr(node, "style", None) == ">":
        raise InputError("`examples: >` joins all the examples into one. Write `examples: |`.")
    for line_number, line in enumerate(
        map(str.strip, nodes.get_text(node).split("\n")), nodes.get_line_number(node) + 1
    ):
        if line.startswith("-") and line[1:].strip():
            yield line_number, line[1:].strip(), {}
        elif line.strip("-") and not line.startswith("#"):
            source.report_bad_record(
                line_number, "An example starts with a hyphen, and this line has none. Add it."
            )


def _validate_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise InputError(f"This is not a valid regular expression ({error}). Correct it.") from None
    return pattern
