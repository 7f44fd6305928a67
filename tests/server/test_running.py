"""`turnsense serve` as a real process."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from typer.testing import CliRunner
from websockets.sync.client import connect

from turnsense.cli import app

TOKEN = "a-long-token"


@contextmanager
def start_server(model, state_directory):
    command = [sys.executable, "-m", "turnsense", "serve", model, "--port", "0"]
    env = os.environ | {"TURNSENSE_TOKEN": TOKEN, "XDG_STATE_HOME": str(state_directory)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
    ) as server:
        try:
            yield server, re.search(r"http://(127.0.0.1:\d+)", server.stdout.readline())[1]
        finally:
            server.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and the XDG directories")
def test_conversation_survives_kill_and_is_not_logged(sample_model_path, tmp_path):
    with start_server(sample_model_path, tmp_path) as (server, address):
        with connect(f"ws://{address}/conversations/kim/turns?token={TOKEN}", proxy=None) as websocket:
            for speaker, text in (("user", "I have to send money to Nadia"), ("agent", "How much?")):
                websocket.send(json.dumps({"speaker": speaker, "text": text}))
                websocket.recv(60)
            server.kill()
        log = server.stdout.read()
    with start_server(sample_model_path, tmp_path) as (server, address):
        request = Request(
            f"http://{address}/model/parse?token={TOKEN}", b'{"text": "85", "message_id": "kim"}'
        )
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            assert json.load(response)["state"] == {"payee": "Nadia", "amount": "85"}
        server.terminate()
        log += server.stdout.read()
        assert server.wait() == 143
    assert [line.partition(":")[0] for line in log.splitlines()] == ["Live conversations"] * 2
    assert [path.suffix for path in (tmp_path / "turnsense").iterdir()] == [".db"]


def run_failing_serve(*arguments):
    result = CliRunner().invoke(app, ["serve", *map(str, arguments)], env={"TURNSENSE_TOKEN": ""})
    assert result.exit_code == 1
    return result.stderr


def test_port_in_use_is_reported(tiny_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"Port {port} is in use" in run_failing_serve(
            tiny_model.path, "--port", port, "--store", tmp_path / "a.db"
        )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_non_loopback_address_requires_token(tmp_path, host):
    assert "needs a token" in run_failing_serve(tmp_path / "no-model", "--host", host)
