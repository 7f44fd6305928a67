"""Measure `turnsense serve` on loopback. Needs Linux. Appends to serving.jsonl in the work directory.

speed: requests a second and latency, beside `rasa run --enable-api`. Use a quiet machine.
soak:  64 clients for five minutes, with the errors and the server's memory.
kill:  kill -9 under load, restart, and verify every acknowledged turn.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count, cycle
from pathlib import Path

import derived
from measure import append_result, get_conditions
from models import Workspace
from serving_client import Client, find_free_port, start_rasa_server, start_turnsense_server

ROUND_COUNT, WARM_UP_REQUEST_COUNT = 3, 200
CLIENT_COUNT = 64
KILL_COUNT = 10
_CONVERSATION_NUMBERS = count()


def generate_conversations(dialogues, offset):
    """Yield a new id and a dialogue's turns, indefinitely."""
    for dialogue in cycle(dialogues[offset:] + dialogues[:offset]):
        yield f"c{next(_CONVERSATION_NUMBERS)}", dialogue["turns"]


def create_turn_request(turn):
    return {"speaker": turn["speaker"], "text": turn["text"]}


async def _measure_parse_requests(port, dialogues, client_count, seconds, min_request_count=2):
    """Each client sends a user's messages as Rasa does, so turnsense keeps each on disk as context."""
    latencies, start_time = [], time.perf_counter()

    async def send_messages(offset):
        async with Client(port) as client:
            for id, turns in generate_conversations(dialogues, offset):
                for text in (turn["text"] for turn in turns if "intent" in turn):
                    request_time = time.perf_counter()
                    if request_time > start_time + seconds and len(latencies) >= min_request_count:
                        return
                    status, body = await client.send_request(
                        "POST", "/model/parse", {"text": text, "message_id": id}
                    )
                    latencies.append(time.perf_counter() - request_time)
                    if status != 200:
                        raise SystemExit(f"Port {port} responded with {status}: {body[:300]}")

    await asyncio.gather(
        *(send_messages(client * len(dialogues) // client_count) for client in range(client_count))
    )
    rate, percentiles = (
        len(latencies) / (time.perf_counter() - start_time),
        statistics.quantiles(latencies, n=100),
    )
    return {"requests_per_s": rate, "p50_ms": 1000 * percentiles[49], "p99_ms": 1000 * percentiles[98]}


def measure_speed(model, dialogues, directory, options):
    with ExitStack() as servers:
        ports = {"turnsense": find_free_port()}
        servers.enter_context(start_turnsense_server(model, directory, ports["turnsense"]))
        if options.student:
            (directory / "student").mkdir()
            ports["student"] = find_free_port()
            servers.enter_context(
                start_turnsense_server(options.student, directory / "student", ports["student"])
            )
        if options.rasa:
            ports["rasa"] = find_free_port()
            rasa = start_rasa_server(
                options.rasa.absolute(), options.rasa_model.resolve(), directory, ports["rasa"]
            )
            servers.enter_context(rasa)
        rounds = {(name, clients): [] for clients in (1, 16) for name in ports}
        for port in ports.values():
            asyncio.run(
                _measure_parse_requests(port, dialogues, 4, options.round_seconds, WARM_UP_REQUEST_COUNT)
            )
        for _ in range(ROUND_COUNT):  # interleaved, so that a load spike does not affect only one server
            for (name, clients), results in rounds.items():
                results.append(
                    asyncio.run(
                        _measure_parse_requests(ports[name], dialogues, clients, options.round_seconds)
                    )
                )
    result = {name: {} for name in ports}
    for (name, clients), results in rounds.items():
        result[name][clients] = {
            key: round(statistics.median(row[key] for row in results), 2) for key in results[0]
        }
    if options.rasa:
        rates = {name: max(load["requests_per_s"] for load in side.values()) for name, side in result.items()}
        result["times_better"] = {
            name: {
                "requests_per_s": round(rates[name] / rates["rasa"], 2),
                "p50": round(result["rasa"][1]["p50_ms"] / result[name][1]["p50_ms"], 2),
            }
            for name in ports.keys() - {"rasa"}
        }
    return result


async def _send_dialogue(client, mode, id, turns, statuses):
    saved = None
    for index, turn in enumerate(turns):
        if mode == "stateless":
            status, body = await client.send_request(
                "POST", "/turns", create_turn_request(turn) | {"saved": saved}
            )
            saved = json.loads(body).get("saved")
        elif mode == "rasa" and "intent" in turn:
            status, _ = await client.send_request(
                "POST", "/model/parse", {"text": turn["text"], "message_id": id}
            )
        else:
            status, _ = await client.send_request(
                "POST", f"/conversations/{id}/turns", create_turn_request(turn) | {"id": index}
            )
        statuses[status] += 1
    if mode == "deleted":
        statuses[(await client.send_request("DELETE", f"/conversations/{id}"))[0]] += 1


async def _generate_soak_load(port, dialogues, seconds):
    statuses, memory, deadline = Counter(), [], time.monotonic() + seconds

    async def run_client(index):
        mode = ("stored", "deleted", "rasa", "stateless")[index % 4]
        async with Client(port) as client:
            for id, turns in generate_conversations(dialogues, index * len(dialogues) // CLIENT_COUNT):
                if time.monotonic() > deadline:
                    return
                await _send_dialogue(client, mode, id, turns, statuses)

    async def sample_memory():
        async with Client(port) as client:
            for _ in range(10):
                await asyncio.sleep(seconds / 10)
                metrics = (await client.send_request("GET", "/metrics"))[1].decode()
                memory.append(
                    round(float(re.search(r"\nprocess_resident_memory_bytes (\S+)", metrics)[1]) / 1e6)
                )

    await asyncio.gather(sample_memory(), *map(run_client, range(CLIENT_COUNT)))
    errors = sum(status_count for status, status_count in statuses.items() if status >= 300)
    return {"seconds": seconds, "requests": statuses.total(), "errors": errors, "memory_mb": memory}


def run_soak_test(model, dialogues, directory, options):
    port = find_free_port()
    with start_turnsense_server(model, directory, port, "--expire", 0.025):  # so that some expire under load
        return asyncio.run(_generate_soak_load(port, dialogues, options.soak_seconds))


async def _send_until_killed(port, server, dialogues, seconds, acknowledged, unanswered):
    async def run_client(offset):
        with suppress(OSError, asyncio.IncompleteReadError):
            async with Client(port) as client:
                for id, turns in generate_conversations(dialogues, offset):
                    for index, turn in enumerate(turns):
                        unanswered[id] = create_turn_request(turn) | {"id": index}
                        status, body = await client.send_request(
                            "POST", f"/conversations/{id}/turns", unanswered[id]
                        )
                        if status != 200:
                            raise SystemExit(f"The server responded with {status}: {body[:300]}")
                        acknowledged.setdefault(id, []).append(json.loads(body)["turn"])
                        del unanswered[id]

    asyncio.get_running_loop().call_later(seconds, server.kill)
    await asyncio.gather(*map(run_client, range(CLIENT_COUNT)))


async def _verify_after_restart(port, acknowledged, unanswered):
    """Retry unanswered turns, as a client would. Then compare each conversation with its responses."""
    counts = Counter(acknowledged=sum(map(len, acknowledged.values())), retried=len(unanswered))
    async with Client(port) as client:
        for id, turn in unanswered.items():
            _, body = await client.send_request("POST", f"/conversations/{id}/turns", turn)
            acknowledged.setdefault(id, []).append(json.loads(body)["turn"])
        for id, turns in acknowledged.items():
            stored_turns = json.loads((await client.send_request("GET", f"/conversations/{id}"))[1]).get(
                "turns", []
            )
            matching_count = sum(
                expected == actual for expected, actual in zip(turns, stored_turns, strict=False)
            )
            counts.update(lost=len(turns) - matching_count, doubled=len(stored_turns[len(turns) :]))
    return counts


def run_kill_test(model, dialogues, directory, _):
    port, generator, counts = find_free_port(), random.Random(0), Counter()
    for _ in range(KILL_COUNT):
        acknowledged, unanswered = {}, {}
        with start_turnsense_server(model, directory, port) as server:
            asyncio.run(
                _send_until_killed(port, server, dialogues, generator.uniform(1, 4), acknowledged, unanswered)
            )
        with start_turnsense_server(model, directory, port):
            counts.update(asyncio.run(_verify_after_restart(port, acknowledged, unanswered)))
    return {"kills": KILL_COUNT, **counts}


PARTS = {"speed": measure_speed, "soak": run_soak_test, "kill": run_kill_test}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--rasa", type=Path, metavar="PYTHON", help="a Python that has rasa")
    parser.add_argument("--rasa-model", type=Path, help="the model.tar.gz that speed.py trains")
    parser.add_argument("--model", type=Path, help="in place of the work directory's services-200")
    parser.add_argument("--student", type=Path, help="a distilled model, which `speed` serves too")
    parser.add_argument("--round-seconds", type=float, default=5)
    parser.add_argument("--soak-seconds", type=float, default=300)
    Workspace.add_options(parser)
    options = parser.parse_args()
    if bool(options.rasa) != bool(options.rasa_model):
        parser.error("--rasa and --rasa-model go together.")
    workspace = Workspace.from_options(options)
    model = options.model or workspace.get_model("services-200")[0]
    dialogues, machine_conditions = (
        list(derived.read_dialogues(workspace.get_data_path("services/test"))),
        get_conditions(),
    )
    with tempfile.TemporaryDirectory(dir=workspace.work) as directory:  # on a disk: /tmp may be memory
        result = (
            {"part": options.part}
            | PARTS[options.part](model, dialogues, Path(directory), options)
            | machine_conditions
        )
    append_result(result, workspace.work / "serving.jsonl")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
