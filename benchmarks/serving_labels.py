"""Measure the latency of saving one edit in `turnsense label`, for label files of several sizes.

Each edit changes the intent of a random labelled dialogue over HTTP. As on the page, a request for the
overview follows each edit and overlaps the next one.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from serving_client import Client, find_free_port, start_labelling_server

import turnsense
from turnsense import Dialogue, Turn

EDIT_COUNT = 200
KEYSTROKE_INTERVAL_SECONDS = 0.1


async def measure_edits(port, dialogue_count):
    generator, latencies = random.Random(0), []
    async with Client(port) as client, Client(port) as overview_client:
        _, body = await client.send_request("GET", f"/label/dialogues?list=labelled&limit={dialogue_count}")
        entries = generator.sample(json.loads(body), min(EDIT_COUNT, dialogue_count))
        overview_request = asyncio.create_task(overview_client.send_request("GET", "/label"))
        for entry in entries:
            changes = [{"turn": entry["turns"] - 1, "field": "intent", "after": "closing"}]
            start_time = time.perf_counter()
            status, body = await client.send_request("PATCH", f"/label/dialogues/{entry['key']}", changes)
            latencies.append(time.perf_counter() - start_time)
            if status != 200:
                raise SystemExit(f"The server responded with {status}: {body[:300]}")
            await overview_request
            overview_request = asyncio.create_task(overview_client.send_request("GET", "/label"))
            await asyncio.sleep(KEYSTROKE_INTERVAL_SECONDS)
        await overview_request
    percentiles = statistics.quantiles(latencies, n=100)
    return {"p50_ms": round(1000 * percentiles[49], 1), "p95_ms": round(1000 * percentiles[94], 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="labelled dialogues, which are repeated to reach each size")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000])
    options = parser.parse_args()
    source_dialogues = list(turnsense.read(options.data))
    for dialogue_count in options.sizes:
        with tempfile.TemporaryDirectory() as directory:
            input_path, label_path = Path(directory, "input.jsonl"), Path(directory, "labels.jsonl")
            dialogues = (  # the last turn makes each copy unique, and is the one that is edited
                Dialogue([*dialogue.turns, Turn(f"Reference {index}", "user")], index)
                for index, dialogue in enumerate(islice(cycle(source_dialogues), dialogue_count))
            )
            turnsense.write(dialogues, input_path)
            with start_labelling_server(options.model, [input_path], label_path, port := find_free_port()):
                result = asyncio.run(measure_edits(port, dialogue_count))
            print(
                {"dialogues": dialogue_count, "file_mb": round(label_path.stat().st_size / 1e6, 1)} | result
            )


if __name__ == "__main__":
    main()
