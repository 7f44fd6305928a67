"""Times the Python API in a process of its own: `probe.py live|batch DATA MODEL...`.

Prints one JSON object a model.
"""

import json
import statistics
import sys
import time


def time_live(models, dialogues):
    """Models take turns on each dialogue, so that a busy moment slows them all alike."""
    from msgspec import UNSET

    all_seconds, intent_seconds = [[] for _ in models], [[] for _ in models]
    order = list(enumerate(models))
    for dialogue in dialogues:
        order.reverse()  # the later model finds shared caches warm
        for index, model in order:
            chat = model.conversation()
            for turn in dialogue.turns:
                started = time.perf_counter()
                chat.add(turn.speaker, turn.text)
                all_seconds[index].append(time.perf_counter() - started)
                if turn.intent is not UNSET:
                    intent_seconds[index].append(all_seconds[index][-1])
    for all_times, times in zip(all_seconds, intent_seconds, strict=True):
        # Rasa and SetFit read only the turns that have an intent.
        yield {
            "p50_ms": round(1000 * statistics.median(times or all_times), 3),
            "p99_ms": round(1000 * statistics.quantiles(times or all_times, n=100)[-1], 3),
            "p50_ms_all_turns": round(1000 * statistics.median(all_times), 3),
        }


def time_batch(models, dialogues):
    for model in models:
        started = time.perf_counter()
        turns = sum(len(dialogue.turns) for dialogue in model.tag(dialogues))
        yield {"turns_per_s": round(turns / (time.perf_counter() - started))}


def main(job, data, *directories):
    started = time.perf_counter()
    import turnsense

    models = [turnsense.load(directory) for directory in directories]
    load_report = {"load_s": round(time.perf_counter() - started, 2)} if len(models) == 1 else {}
    for report in {"live": time_live, "batch": time_batch}[job](models, list(turnsense.read(data))):
        print(json.dumps(report | load_report))


if __name__ == "__main__":
    main(*sys.argv[1:])
