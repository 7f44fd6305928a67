"""The formats by name. Each format's module is imported on first use, to keep start-up fast."""

import os
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import PurePath
from typing import Any, NamedTuple

from turnsense.errors import InputError
from turnsense.extras import require_extra
from turnsense.formats.object_store import ObjectStorePath


class Format(NamedTuple):
    function: str  # "module:name", below turnsense.formats
    suffixes: tuple[str, ...] = ()  # a suffix selects the first format that lists it

    def load(self) -> Callable[..., Any]:
        module, name = self.function.split(":")
        if module == "tables.parquet":
            require_extra("explore", "Parquet", "pyarrow", otherwise="The `ray` extra has it too.")
        function: Callable[..., Any] = getattr(import_module(f"turnsense.formats.{module}"), name)
        return function


_RECOGNISERS = (
    *("amazon", "assemblyai", "azure", "deepgram", "elevenlabs", "google", "huggingface", "openai"),
    *("rev-ai", "speechmatics", "whisper", "whisper-cpp"),
)
# The JSON formats and their modules, in detection order. Each module has `matches` and `read`.
JSON_SHAPES = {
    "native": "native",
    "chat": "chat",
    "label-studio": "label_studio",
    "rasa-tracker": "rasa.tracker",
    **dict.fromkeys(_RECOGNISERS, "recognisers"),
    "convokit": "convokit",
    "json-rows": "tables.json_rows",
}
_JSON = Format("json_records:read", (".jsonl", ".ndjson", ".json"))

READERS = {
    "jsonl": _JSON,
    "json": _JSON,
    "csv": Format("tables.delimited:read", (".csv",)),
    "tsv": Format("tables.delimited:read", (".tsv",)),
    "xlsx": Format("tables.workbook:read", (".xlsx", ".xlsm")),
    "parquet": Format("tables.parquet:read", (".parquet", ".pq")),
    "text": Format("transcripts.plain_text:read", (".txt",)),
    "docx": Format("transcripts.word:read", (".docx",)),
    "vtt": Format("captions:read", (".vtt",)),
    "srt": Format("captions:read", (".srt",)),
    "textgrid": Format("textgrid:read", (".textgrid",)),
    "rasa": Format("rasa.project:read", (".yml", ".yaml")),
    **dict.fromkeys(JSON_SHAPES, _JSON),
}
WRITERS = {
    "jsonl": Format("native:write_lines", (".jsonl", ".ndjson", "")),
    "json": Format("native:write_list", (".json",)),
    "csv": Format("tables.delimited:write_csv", (".csv",)),
    "tsv": Format("tables.delimited:write_tsv", (".tsv",)),
    "xlsx": Format("tables.workbook:write", (".xlsx",)),
    "parquet": Format("tables.parquet:write", (".parquet", ".pq")),
    "text": Format("transcripts.plain_text:write", (".txt",)),
    "chat": Format("chat:write"),
    "rasa": Format("rasa.nlu_writing:write", (".yml", ".yaml")),
    "label-studio": Format("label_studio_writing:write"),
    "label-studio-config": Format("label_studio_writing:write_config", (".xml",)),
}


def resolve_format_name(name: str, formats: Mapping[str, Format]) -> str:
    """Return the key of `formats` for a format name or a suffix, in any letter case."""
    key = re.sub(r"[\s_]", "-", name.strip().lower()).lstrip(".")
    format_name = key if key in formats else get_format_by_suffix(f".{key}", formats)
    if format_name is None:
        raise InputError(f"There is no format {name!r}. Choose one of: {', '.join(formats)}.")
    return format_name


def get_format_by_suffix(suffix: str, formats: Mapping[str, Format]) -> str | None:
    return next((name for name, format in formats.items() if suffix in format.suffixes), None)


def remove_gzip_suffix(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def get_format_suffix(path: PurePath | ObjectStorePath) -> str:
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (pathlib is far slower)
