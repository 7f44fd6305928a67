"""Runs a command and records what it cost. Needs Linux or macOS."""

import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TURNSENSE = (sys.executable, "-m", "turnsense")
_FEATURES = (
    "avx2",
    "avx512f",
    "avx_vnni",
    "avx512_vnni",
    "avx512_bf16",
    "amx_int8",
    "asimddp",
    "i8mm",
    "bf16",
)


@dataclass(frozen=True)
class CommandResult:
    output: str
    wall_s: float
    cpu_s: float
    peak_mb: int

    def get_cost(self):
        return {"wall_s": self.wall_s, "cpu_s": self.cpu_s, "peak_mb": self.peak_mb}

    def parse_reports(self):
        """The JSON objects that the command printed, one a line, among whatever else it logged."""
        return [json.loads(line) for line in self.output.splitlines() if line.startswith('{"')]


def run_command(*command, env=None):
    command = [str(part) for part in command]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"Failed with code {process.returncode}: {' '.join(command)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return CommandResult(
        output, round(wall, 3), round(usage.ru_utime + usage.ru_stime, 2), round(peak_bytes / 1e6)
    )


def get_conditions():
    """What a figure was measured on. A load above the benchmark's own means that its times are inflated."""
    described = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True
    )
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": described.stdout.strip(),
        "machine": platform.machine(),
        **_describe_processor(),
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 1),
    }


def _describe_processor():
    """Return the processor's name, and which of the features that matter it has. Empty outside Linux."""
    if not (path := Path("/proc/cpuinfo")).exists():
        return {}
    fields = {
        key.strip(): value.strip()
        for key, _, value in (line.partition(":") for line in path.read_text().splitlines())
    }
    flags = fields.get("flags", fields.get("Features", "")).split()
    return {"processor": fields.get("model name"), "features": [name for name in _FEATURES if name in flags]}


def select_names(parser, names, known, noun):
    """The names given on the command line, or all that are known."""
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no {noun} is called {unknown[0]}. Choose from {', '.join(known)}.")
    return names or list(known)


def append_result(result, path):
    with path.open("a", encoding="utf-8") as results:
        results.write(json.dumps(result) + "\n")
