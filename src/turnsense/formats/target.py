"""One open output, and the count of the fields that its format does not support."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import msgspec

from turnsense.dialogue import Record, to_dict


@dataclass
class Target:
    file: BinaryIO
    is_stdout: bool = False
    lost_counts: Counter[str] = field(default_factory=Counter)  # counts by field description

    def count_lost_fields(self, record: Record, supported_keys: Container[str]) -> None:
        """Count the fields of `record` that are not in `supported_keys` as lost."""
        record_name = type(record).__name__.lower()
        self.lost_counts.update(
            f"{record_name} {key}"
            for key, value in to_dict(record).items()
            if key not in supported_keys and value not in ([], {})
        )

    def write_json_lines(self, records: Iterable[Any]) -> None:
        for record in records:
            self.file.write(msgspec.json.encode(record) + b"\n")
            if self.is_stdout:
                self.file.flush()

    def write_json_list(self, records: Iterable[Any]) -> None:
        self.file.write(b"[")
        for index, record in enumerate(records):
            self.file.write((b",\n" if index else b"\n") + msgspec.json.encode(record))
        self.file.write(b"\n]\n")
