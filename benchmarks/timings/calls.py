"""Python calls. Those behind a command, such as `evaluate`, are timed there."""

import statistics
import time
from collections import deque

from timings import inputs

_REPEATS = 200


def _time_call(operation, size, work, repeats=1):
    def time_once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return {
        "what": operation,
        "input": size,
        "wall_s": statistics.median(time_once() for _ in range(repeats)),
    }


def time_python(workspace, directory, sizes):
    import turnsense

    path = workspace.get_model("services-200")[0]
    yield _time_call("load", "small", lambda: turnsense.load(path), 5)
    model = turnsense.load(path)
    for size, turn_count in sizes.items():
        yield from _time_batch(
            model,
            inputs.write_sample(workspace, "services/unlabelled", turn_count, directory),
            size,
            directory,
        )
    chat, turns, added = model.conversation(), inputs.iterate_turns(workspace), 0

    def add_turn():
        turn = next(turns)
        chat.add(turn["speaker"], turn["text"])

    for size, turn_count in sizes.items():
        length = turn_count // 10
        for _ in range(length - added):
            add_turn()
        yield _time_call(f"add, after {max(length, added):,} turns", size, add_turn, _REPEATS)
        yield _time_call("save and resume, likewise", size, lambda: model.resume(chat.save()), _REPEATS)
        added = max(length, added) + _REPEATS


def _time_batch(model, path, size, directory):
    import turnsense

    dialogues, repeats = list(turnsense.read(path)), 9 if size == "small" else 1
    yield _time_call("read", size, lambda: deque(turnsense.read(path), 0), repeats)
    yield _time_call("write", size, lambda: turnsense.write(dialogues, directory / "written.jsonl"), repeats)
    yield _time_call("tag", size, lambda: deque(model.tag(dialogues), 0), repeats)
    yield _time_call("embed", size, lambda: model.embed(dialogues), repeats)
    yield _time_call("redact", size, lambda: deque(turnsense.redact(dialogues), 0), repeats)
    texts = [turn.text for dialogue in dialogues for turn in dialogue.turns]
    yield _time_call("extract_entities", size, lambda: deque(map(turnsense.extract_entities, texts), 0))
