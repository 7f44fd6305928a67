"""Talk to a real Rasa bot whose `nlu` endpoint is turnsense. It fails on any unexpected response."""

import argparse
import asyncio
import json
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from serving_client import (
    HOST,
    RASA_ENVIRONMENT,
    Client,
    find_free_port,
    start_rasa_server,
    start_turnsense_server,
)

SCRIPT = [
    ("ana", "I have to send money to Nadia", ["How much?"]),
    ("ben", "how long do I boil an egg", ["Sorry, I cannot help with that."]),
    ("ana", "85", ["Sending 85 to Nadia."]),
    ("ben", "When are you open?", ["From nine to five."]),
    ("ben", '/send_money{"payee": "Omar", "amount": 12}', ["Sending 12 to Omar."]),
    ("ben", "/restart", []),
]
EXPECTED_STORED_TEXTS = {
    "ana": ["I have to send money to Nadia", "How much?", "85", "Sending 85 to Nadia."],
    "ben": [],
}


async def run_script(rasa_port, port, token):
    """Return the description, the expected texts and the actual texts of each step."""
    steps = []
    async with Client(rasa_port) as bot, Client(port, token) as turnsense_client:
        for sender, text, expected in SCRIPT:
            _, body = await bot.send_request(
                "POST", "/webhooks/rest/webhook", {"sender": sender, "message": text}
            )
            steps.append((f"{sender}: {text}", expected, [message["text"] for message in json.loads(body)]))
        for sender, expected in EXPECTED_STORED_TEXTS.items():
            stored_turns = json.loads(
                (await turnsense_client.send_request("GET", f"/conversations/{sender}"))[1]
            ).get("turns", [])
            steps.append((f"turns stored for {sender}", expected, [turn["text"] for turn in stored_turns]))
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model trained on examples/sample.jsonl")
    parser.add_argument("--rasa", type=Path, required=True, metavar="PYTHON", help="a Python that has rasa")
    options = parser.parse_args()
    python, rasa_port, port, token = (
        options.rasa.absolute(),
        find_free_port(),
        find_free_port(),
        secrets.token_hex(),
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        bot = shutil.copytree(Path(__file__).with_name("rasa_bot"), Path(temporary_directory, "bot"))
        settings = {"TURNSENSE_URL": f"http://{HOST}:{port}", "TURNSENSE_TOKEN": token}
        training_command = python, "-m", "rasa", "train", "core", "--stories", "rules.yml", "--quiet"
        subprocess.run(training_command, cwd=bot, env=RASA_ENVIRONMENT | settings, check=True)
        with (
            start_turnsense_server(options.model, bot, port, "--token", token),
            start_rasa_server(python, bot / "models", bot, rasa_port, settings),
        ):
            steps = asyncio.run(run_script(rasa_port, port, token))
    for step, expected, actual in steps:
        print(
            f"ok     {step} -> {actual}"
            if actual == expected
            else f"WRONG  {step} -> {actual}, not {expected}"
        )
    raise SystemExit(any(actual != expected for _, expected, actual in steps))


if __name__ == "__main__":
    main()
