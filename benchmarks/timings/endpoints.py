"""Requests from one client on loopback. By default, the large input is the most that one may have."""

import asyncio
import json
import statistics
import time
from itertools import islice

import derived
from measure import TURNSENSE, run_command
from models import STARTER
from serving_client import HOST, Client, find_free_port, start_labelling_server, start_turnsense_server
from websockets.asyncio.client import connect

from timings import inputs

_REPEATS = 50


async def _time_call(client, operation, size, method, path, bodies=(None,)):
    times = []
    for body in bodies:
        started = time.perf_counter()
        status, reply = await client.send_request(method, path, body)
        times.append(time.perf_counter() - started)
        if status >= 300:
            raise SystemExit(f"{method} {path} answered {status}: {reply[:300]}")
    return {"what": f"{method} {operation}", "input": size, "wall_s": statistics.median(times)}


async def _wait_until_false(client, status_path, key):
    while json.loads((await client.send_request("GET", status_path))[1])[key]:
        await asyncio.sleep(0.05)


async def _time_job(client, size, path, status_path, key):
    """Time a background job, which runs while `key` is true at `status_path`."""
    started = time.perf_counter()
    row = await _time_call(client, f"{path}, until it ends", size, "POST", path)
    await _wait_until_false(client, status_path, key)
    return row | {"wall_s": time.perf_counter() - started}


async def _time_websocket(port, bodies):
    times = []
    async with connect(f"ws://{HOST}:{port}/conversations/socket/turns", proxy=None) as socket:
        for body in bodies:
            started = time.perf_counter()
            await socket.send(json.dumps(body))
            if "error" in (reply := json.loads(await socket.recv())):
                raise SystemExit(f"The WebSocket answered {reply}")
            times.append(time.perf_counter() - started)
    return {"what": "WebSocket turn", "input": "small", "wall_s": statistics.median(times)}


async def _time_serving(port, turns, sizes):
    rows, bodies_by_turn = [], [{"speaker": turn["speaker"], "text": turn["text"]} for turn in turns]
    texts = [{"text": turn["text"]} for turn in bodies_by_turn[:_REPEATS]]
    async with Client(port) as client:

        async def measure(method, path, size="small", bodies=(None,), operation=None):
            rows.append(await _time_call(client, operation or path, size, method, path, bodies))

        for path in ("/health", "/info", "/metrics", "/status", "/version", "/openapi.json", "/"):
            await measure("GET", path, bodies=[None] * _REPEATS)
        await measure("POST", "/model/parse", bodies=[text | {"message_id": "ana"} for text in texts])
        await measure("POST", "/search", "usual", texts)
        await measure("GET", "/search/filters", "usual", [None] * 5)
        saved = None
        for turn in bodies_by_turn[:20]:
            saved = json.loads((await client.send_request("POST", "/turns", turn | {"saved": saved}))[1])[
                "saved"
            ]
        await measure(
            "POST", "/turns", bodies=[turn | {"saved": saved} for turn in bodies_by_turn[20 : 20 + _REPEATS]]
        )
        for size, count in sizes.items():
            dialogues = [{"turns": bodies_by_turn[start : start + 20]} for start in range(0, count, 20)]
            await measure("POST", "/tag", size, [dialogues])
            await measure("POST", "/tag/file?name=calls.json", size, [dialogues], "/tag/file")
            await measure("POST", "/redact", size, [dialogues])
            await measure("POST", "/redact/file?name=calls.json", size, [dialogues], "/redact/file")
        for size, count in ((size, max(count // 10, 20)) for size, count in sizes.items()):
            path, operation = f"/conversations/{size}", "/conversations/ID"
            await measure(
                "POST", f"{path}/turns", size, bodies_by_turn[:count], f"{operation}/turns, of {count:,}"
            )
            for method in ("GET", "DELETE"):
                await measure(method, path, size, operation=f"{operation}, likewise")
        rows.append(await _time_websocket(port, bodies_by_turn[:_REPEATS]))
        await measure("POST", "/model/reload")
    return rows


async def _time_labelling(port, size):
    async with Client(port) as client:
        await _wait_until_false(client, "/label", "choosing")
        key = json.loads((await client.send_request("GET", "/label/dialogues"))[1])[0]["key"]
        path, edit = f"/label/dialogues/{key}", [{"turn": 0, "field": "intent", "after": "greet"}]
        rename = {"type": "intent", "old": "greet", "new": "hello"}
        rows = [
            await _time_call(client, "/label", size, "GET", "/label", [None] * 5),
            await _time_call(client, "/label/dialogues", size, "GET", "/label/dialogues", [None] * 5),
            await _time_call(client, "/label/dialogues/KEY", size, "GET", path, [None] * 5),
            await _time_call(client, "/label/dialogues/KEY", size, "PATCH", path, [edit] * 5),
            await _time_call(client, "/label/renames", size, "POST", "/label/renames", [rename]),
            await _time_job(client, size, "/label/review", "/label", "reviewing"),
        ]
        if size != "small":  # one dialogue has no groups
            rows.append(await _time_job(client, size, "/label/discovery", "/label/discovery", "running"))
        return rows


async def _time_report(port, turns, sizes):
    async with Client(port) as client:
        rows = []
        for size, count in sizes.items():
            _, tagged = await client.send_request("POST", "/tag", {"turns": turns[: max(count // 10, 20)]})
            operation = f"/report, of {max(count // 10, 20):,} turns"
            rows.append(await _time_call(client, operation, size, "POST", "/report", [json.loads(tagged)]))
        return rows


def time_http(workspace, directory, sizes):
    request_sizes = {size: max(turn_count * 2 // 5, 20) for size, turn_count in sizes.items()}
    model, port, index = workspace.get_model("services-200")[0], find_free_port(), directory / "index"
    run_command(
        *TURNSENSE,
        "index",
        inputs.write_sample(workspace, "services/unlabelled", sizes["usual"], directory),
        "--out",
        index,
    )
    started = time.perf_counter()
    with start_turnsense_server(model, directory, port, "--index", index):
        yield {"what": "serve, until it answers", "input": "small", "wall_s": time.perf_counter() - started}
        turns = list(islice(inputs.iterate_turns(workspace), max(request_sizes["large"], 2 * _REPEATS)))
        yield from asyncio.run(_time_serving(port, turns, request_sizes))
    with start_turnsense_server(workspace.get_model(STARTER)[0], directory, port := find_free_port()):
        turns = list(islice(inputs.iterate_turns(workspace, "consultations/unlabelled"), len(turns)))
        yield from asyncio.run(_time_report(port, turns, request_sizes))
    for size, turn_count in sizes.items():
        calls, port = (
            inputs.write_sample(workspace, "services/unlabelled", turn_count, directory),
            find_free_port(),
        )
        # A tenth as many turns are labelled already.
        labelled = inputs.take_turns(
            derived.read_dialogues(workspace.get_data_path("services/train")), turn_count // 10
        )
        files = calls, derived.write_dialogues(labelled, directory / "labelled.jsonl")
        started = time.perf_counter()
        with start_labelling_server(model, files, directory / f"labels-{size}.jsonl", port):
            yield {"what": "label, until it answers", "input": size, "wall_s": time.perf_counter() - started}
            yield from asyncio.run(_time_labelling(port, size))
