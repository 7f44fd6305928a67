"""Peak memory and speed of `turnsense convert` on large JSON Lines and CSV files (Linux and macOS).

python benchmarks/streaming.py [--megabytes 1000] [--directory PATH]
"""

import argparse
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

TURNS = [
    ("agent", "Thank you for calling the travel desk. Where would you like to go, and on which day?", ""),
    ("user", "I'd like two seats on the morning train to Oslo, if there are any left by the window.", "book"),
] * 10


def render_json_line(id: str) -> str:
    turns = [
        {"speaker": speaker, "text": text, "start": index * 4.5} | ({"intent": intent} if intent else {})
        for index, (speaker, text, intent) in enumerate(TURNS)
    ]
    return json.dumps({"id": id, "turns": turns}) + "\n"


def render_csv_rows(id: str) -> str:
    rows = io.StringIO()
    csv.writer(rows).writerows((id, index * 4.5, *turn) for index, turn in enumerate(TURNS))
    return rows.getvalue()


def measure_conversion(path: Path, header: str, render: Callable[[str], str], megabytes: int) -> str:
    template, size, dialogue_count = render("ID"), 0, 0
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header)
        while size < megabytes * 1e6:
            size += file.write(template.replace("ID", f"call-{dialogue_count}"))
            dialogue_count += 1
    command = [sys.executable, "-c", "from turnsense.cli import main; main()", "convert", str(path)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    output_count = sum(1 for _ in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    path.unlink()
    if status or output_count != dialogue_count:
        sys.exit(f"{path.name}: {output_count:,} of {dialogue_count:,} dialogues were written.")
    peak_mb = usage.ru_maxrss / 1e6 * (1 if sys.platform == "darwin" else 1024)
    turn_count = dialogue_count * len(TURNS)
    speed = turn_count / (usage.ru_utime + usage.ru_stime)
    summary = f"{path.name}: {size / 1e6:,.0f} MB, {turn_count:,} turns"
    return f"{summary}, peak {peak_mb:.0f} MB, {speed:,.0f} turns/CPU s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--directory", help="the parent of the temporary directory for the generated files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        for name, header, render in [
            ("large.jsonl", "", render_json_line),
            ("large.csv", "conversation_id,start,speaker,text,intent\n", render_csv_rows),
        ]:
            print(measure_conversion(Path(directory, name), header, render, options.megabytes), flush=True)


if __name__ == "__main__":
    main()
