"""A Rasa YAML file, with the configuration and the responses of the project that contains it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from yaml import MappingNode, Node

from turnsense.dialogue import Dialogue, Lexicon, ModelSettings
from turnsense.formats.directories import is_rasa_project, list_rasa_domain_files
from turnsense.formats.rasa import nodes
from turnsense.formats.rasa.config import parse_config
from turnsense.formats.rasa.examples import ExampleConverter
from turnsense.formats.rasa.nlu import read_nlu_section
from turnsense.formats.rasa.stories import read_stories
from turnsense.formats.source import Source, open_source

_MAX_PROJECT_DEPTH = 4


def read(source: Source) -> Iterator[Dialogue]:
    sections = _load_sections(source)
    if not sections.keys() & {"nlu", "stories", "test_cases", "responses"}:
        reason = "rules stay with Rasa" if "rules" in sections else "it has no `nlu` or `stories` section"
        source.notes[f"The file was skipped: {reason}."] = 1
        return
    project = _find_project_directory(source.path) if source.path else None
    converter = ExampleConverter(_read_settings(project, source) if project else ModelSettings())
    yield from read_nlu_section(sections.get("nlu"), converter, source)
    for key in ("stories", "test_cases"):
        if key in sections:
            responses = (_read_responses(project, source) if project else {}) | _get_response_texts(sections)
            yield from read_stories(sections[key], responses, converter, source)
    lexicon = converter.lexicon
    for table in (lexicon.synonyms, lexicon.lookups, lexicon.patterns):
        table.update({name: list(dict.fromkeys(entries)) for name, entries in table.items()})
    # The responses of retrieval intents are stored with the lexicon, so that the writer can restore them.
    response_nodes = nodes.get_mapping(sections.get("responses"))
    variations = {name: nodes.convert_to_json(node) for name, node in response_nodes.items()}
    extra = {"responses": variations} if variations else {}
    settings = converter.settings
    has_names = settings.out_of_scope_intent or settings.combined_intents
    has_settings = has_names or ("nlu" in sections and settings != ModelSettings())
    if extra or has_settings or lexicon != Lexicon():
        yield Dialogue([], lexicon=lexicon, settings=settings if has_settings else None, extra=extra)


def _load_sections(source: Source) -> dict[str, Node]:
    root = nodes.load_yaml(source)
    return nodes.get_mapping(root) if isinstance(root, MappingNode) else {}


def _find_project_directory(path: Path) -> Path | None:
    """Return the nearest ancestor of `path` with a domain or, in an NLU-only project, with a pipeline."""
    path = path.resolve()
    for directory in path.parents[:_MAX_PROJECT_DEPTH]:
        is_data_file = directory == path.parent or path.relative_to(directory).parts[0] in ("data", "tests")
        if is_rasa_project(directory) or (
            is_data_file and any(_find_files_with_section(directory, "config.y*ml", "pipeline"))
        ):
            return directory
    return None


def _find_files_with_section(directory: Path, pattern: str, section: str) -> Iterator[Path]:
    """Yield the YAML files that match the glob `pattern` and have the top-level key `section`."""
    key = re.compile(f"^(\ufeff)?{section} *:".encode(), re.MULTILINE)
    return (
        path for path in sorted(directory.glob(pattern)) if path.is_file() and key.search(path.read_bytes())
    )


def _read_settings(project: Path, source: Source) -> ModelSettings:
    config = None
    for path in sorted(project.glob("config.y*ml"))[:1]:
        with open_source(path, None, source.options) as config_source:
            config = parse_config(_load_sections(config_source))
    if config is None:
        return ModelSettings()
    if config.unsupported_components and source.path:
        # One warning for the project, from its first NLU file.
        first_path = next(_find_files_with_section(project, "data/**/*.y*ml", "nlu"), None)
        if first_path is None or first_path.samefile(source.path):
            names = ", ".join(config.unsupported_components)
            source.notes[f"turnsense does not replace these components of config.yml: {names}."] = 1
    return config.settings


def _read_responses(project: Path, source: Source) -> dict[str, str]:
    responses: dict[str, str] = {}
    for path in [
        *_find_files_with_section(project, "data/**/*.y*ml", "responses"),
        *list_rasa_domain_files(project),
    ]:
        with open_source(path, None, source.options) as response_source:
            responses |= _get_response_texts(_load_sections(response_source))
    return responses


def _get_response_texts(sections: Mapping[str, Node]) -> dict[str, str]:
    """Return the text of the first variation of each response in `sections`."""
    return {
        name: text
        for name, variations in nodes.get_mapping(sections.get("responses")).items()
        for variation in reversed(nodes.get_items(variations))
        if (text := nodes.get_text(nodes.get_mapping(variation).get("text")).strip())
    }
