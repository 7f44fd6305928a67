"""Time every command, Python call and endpoint, on small, usual and tenfold inputs. Use a quiet machine.

Each row is added to sweep.jsonl in the work directory. Needs Linux or macOS.
"""

import argparse
import tempfile
from pathlib import Path

from measure import append_result, get_conditions, select_names
from models import Workspace
from timings import inputs
from timings.calls import time_python
from timings.commands import time_commands, time_shapes, time_training
from timings.endpoints import time_http

# A command's peak memory is at least this process's, so the parts that make it large come last.
PARTS = {
    part.__name__.removeprefix("time_"): part
    for part in (time_commands, time_shapes, time_training, time_http, time_python)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--turns", type=int, default=5_000, help="the size of the usual input")
    Workspace.add_options(parser)
    options = parser.parse_args()
    names = select_names(parser, options.parts, PARTS, "part")
    workspace = Workspace.from_options(options)
    for name in names:
        conditions = get_conditions()
        with tempfile.TemporaryDirectory(dir=workspace.work) as directory:
            for row in PARTS[name](workspace, Path(directory), inputs.get_sizes(options.turns)):
                append_result(
                    {"part": name, "usual_turns": options.turns} | row | conditions,
                    workspace.work / "sweep.jsonl",
                )
                cost = f"{row['cpu_s']:8.1f} CPU s {row['peak_mb']:6} MB" if "cpu_s" in row else ""
                print(f"{row['what']:<56}{row['input']:<32}{row['wall_s']:10.4f} s{cost}", flush=True)


if __name__ == "__main__":
    main()
