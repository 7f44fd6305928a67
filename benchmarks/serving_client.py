"""Start servers on loopback, and call them with a minimal HTTP client."""

import asyncio
import json
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from measure import TURNSENSE

HOST = "127.0.0.1"
RASA_ENVIRONMENT = os.environ | {"RASA_TELEMETRY_ENABLED": "false", "TF_CPP_MIN_LOG_LEVEL": "3"}


class Client:
    """One kept-alive HTTP/1.1 connection."""

    def __init__(self, port, token=None):
        self.port = port
        self._headers = f"host: {HOST}:{port}\r\ncontent-type: application/json\r\n"
        if token:
            self._headers += f"authorization: Bearer {token}\r\n"

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection(HOST, self.port)
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    async def send_request(self, method, path, data=None):
        """Return the response's status and body."""
        body = b"" if data is None else json.dumps(data).encode()
        request_head = f"{method} {path} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n"
        self._writer.write(request_head.encode() + body)
        response_head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = response_head.partition(b"content-length:")[2].partition(b"\r\n")[0]
        return int(response_head.split(maxsplit=2)[1]), await self._reader.readexactly(int(length or 0))


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def start_turnsense_server(model, directory, port, *options):
    command = (
        *TURNSENSE,
        "serve",
        model,
        "--port",
        port,
        "--store",
        directory / "conversations.db",
        *options,
    )
    return _start_process(command, directory / "turnsense.log", port, os.environ | {"TURNSENSE_TOKEN": ""})


def start_labelling_server(model, files, label_path, port):
    command = (*TURNSENSE, "label", *files, "--model", model, "--out", label_path, "--port", port)
    return _start_process(command, label_path.with_suffix(".log"), port, os.environ)


def start_rasa_server(python, model, directory, port, settings=None):
    command = (python, "-m", "rasa", "run", "--enable-api", "-m", model, "-i", HOST, "-p", port)
    return _start_process(
        command, directory / "rasa.log", port, RASA_ENVIRONMENT | (settings or {}), cwd=directory
    )


@contextmanager
def _start_process(command, log_path, port, env, cwd=None):
    with log_path.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=env, cwd=cwd)
    try:
        deadline = time.monotonic() + 600
        while not _is_ready(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The server did not start:\n{log_path.read_text()[-2000:]}")
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


def _is_ready(port):
    """Both servers fail /status until their model is loaded. After that, they return 200 or 401."""
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/status")
            return connection.getresponse().status in (200, 401)
    except OSError:
        return False
