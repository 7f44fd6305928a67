"""Decide whether an input is the one that existing parts came from, so that they may be replaced.

The manifest has digests of the input paths and of a sample of each part's turns.
"""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

from turnsense.dialogue import Dialogue
from turnsense.formats.reader import InputFiles, read_entries
from turnsense.logs import redirect_warnings

_SAMPLES_PER_PART = 12


def hash_input_paths(input_files: InputFiles) -> list[str]:
    paths = (entry.path for entry in input_files.entries)
    return sorted({_hash_text(str(path.resolve() if isinstance(path, Path) else path)) for path in paths})


def is_rereadable(input_files: InputFiles) -> bool:
    """Return False if an input is standard input or a pipe."""
    paths = (entry.path for entry in input_files.entries)
    return all(path.is_file() if isinstance(path, Path) else path is not None for path in paths)


def sample_turns(dialogues: Sequence[Dialogue], outputs: Sequence[Dialogue]) -> list[str]:
    """Return the digests of evenly spaced distinct turns of `dialogues`.

    Skips turns whose text or id differs in `outputs`, because a digest would reveal redacted text to a guess.
    """
    ids_by_text = {
        turn.text: output.id
        for dialogue, output in zip(dialogues, outputs, strict=True)
        for turn, output_turn in zip(dialogue.turns, output.turns, strict=False)
        if turn.text == output_turn.text and dialogue.id == output.id
    }
    turns = list(ids_by_text.items())
    steps = range(_SAMPLES_PER_PART if turns else 0)
    indices = sorted({step * (len(turns) - 1) // (_SAMPLES_PER_PART - 1) for step in steps})
    return [_hash_turn(turns[index][1], turns[index][0]) for index in indices]


def reread_silently(input_files: InputFiles) -> Generator[Dialogue, None, None]:
    """Read `input_files` without reporting warnings or skipped items, which the tagging pass reports."""
    entries, options = input_files
    with redirect_warnings(lambda _: None):
        yield from read_entries(entries, replace(options, on_bad=options.on_bad and (lambda _: None)))


def is_edited_input(dialogues: Iterable[Dialogue], part_samples: Sequence[Collection[str]]) -> bool:
    """Return whether `dialogues` have most of one part's samples, or consist mostly of sampled turns."""
    part_indices = {sample: index for index, samples in enumerate(part_samples) for sample in samples}
    match_counts: Counter[int] = Counter()
    turn_count = 0
    for digest in _hash_turns(dialogues):
        turn_count += 1
        if (index := part_indices.pop(digest, None)) is not None:
            match_counts[index] += 1
            if 2 * match_counts[index] > len(part_samples[index]):
                return True
    return 2 * match_counts.total() > turn_count


def has_all_samples(dialogues: Iterable[Dialogue], part_samples: Sequence[Collection[str]]) -> bool:
    missing_samples = {sample for samples in part_samples for sample in samples}
    for digest in _hash_turns(dialogues):
        missing_samples.discard(digest)
        if not missing_samples:
            return True
    return False


def _hash_turns(dialogues: Iterable[Dialogue]) -> Iterator[str]:
    return (_hash_turn(dialogue.id, turn.text) for dialogue in dialogues for turn in dialogue.turns)


def _hash_turn(dialogue_id: str | int | None, text: str) -> str:
    return _hash_text(f"{dialogue_id}\n{text}")


def _hash_text(text: str) -> str:
    return blake2b(text.encode(errors="backslashreplace"), digest_size=6).hexdigest()
