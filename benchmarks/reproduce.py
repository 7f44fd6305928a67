"""Rebuild the tables of docs/papers.md. The same command resumes where an interrupted one stopped.

Each finished run is added to papers.jsonl in the work directory: delete its line to repeat it.
"""

import argparse
import re

from models import Workspace
from papers import joined_crf, kannan, labels, mensio
from papers.runs import Results, Setting, complete_runs

TABLES = {
    "mensio": mensio.TABLE,
    "mensio-crf": joined_crf.TABLE,
    "kannan-small": kannan.SMALL,
    "kannan-large": kannan.LARGE,
    "kannan-window": kannan.WINDOW,
    "kannan-labels": labels.TABLE,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES, metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument(
        "--seeds", type=int, default=3, help="how many, from --seed on; 0 only shows the tables"
    )
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, each on one core")
    parser.add_argument("--width", type=int, default=512, help="of Kannan's layers; 64 suits a CPU")
    parser.add_argument("--steps", type=int, help="of Kannan's pretraining; eight epochs by default")
    parser.add_argument("--only", default="", metavar="REGEX", help="start only the runs whose names match")
    Workspace.add_options(parser)
    options = parser.parse_args()
    setting = Setting(Workspace.from_options(options), options.width, options.steps)
    results = Results(setting.workspace.work / "papers.jsonl")
    runs = {run.name: run for name in options.tables for run in TABLES[name].runs(setting)}
    selected = [run for name, run in runs.items() if re.search(options.only, name)]
    failed = complete_runs(
        selected, range(options.seed, options.seed + options.seeds), results, setting, options.jobs
    )
    for name in options.tables:
        print(f"\n{name}\n\n{TABLES[name].show(results, setting)}")
    if failed:
        raise SystemExit(f"These runs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
