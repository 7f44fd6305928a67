"""Do the runs that a table lacks, several at once, and keep each result as it comes."""

import json
import multiprocessing
import time
import traceback
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from measure import append_result
from models import Workspace


@dataclass(frozen=True)
class Setting:
    workspace: Workspace
    width: int
    steps: int | None  # of pretraining

    @property
    def scale(self):
        """In the names of Kannan's runs, so that results at another scale are not taken for these."""
        return f"w{self.width}" + (f"-s{self.steps}" if self.steps else "")

    def get_directory(self, name, seed=0):
        return self.workspace.work / "papers" / f"{name}-seed{seed}"


@dataclass(frozen=True)
class Run:
    """`work(setting, seed, directory)` returns scores. `after` is a run whose model of seed 0 it needs."""

    name: str
    work: Callable
    after: "Run | None" = None
    seeded: bool = True


@dataclass(frozen=True)
class Table:
    runs: Callable  # (setting) -> the runs that it shows
    show: Callable  # (results, setting) -> Markdown


class Results:
    def __init__(self, path: Path):
        self._path = path
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        self.rows = {(row["run"], row["seed"]): row for row in map(json.loads, lines)}

    def add(self, row):
        append_result(row, self._path)
        self.rows[row["run"], row["seed"]] = row

    def get_scores(self, name, key):
        return [row["scores"][key] for (run, _), row in sorted(self.rows.items()) if run == name]

    def format_cell(self, name, key, digits=1):
        """The mean over seeds, with the standard deviation where there are several."""
        if not (values := self.get_scores(name, key)):
            return ""
        return f"{fmean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if values[1:] else "")


def format_markdown(headings, rows):
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


def complete_runs(runs, seeds, results, setting, jobs):
    """Every run's first seed comes before any second one. Returns the names of those that failed."""
    pending = [
        (run, seed)
        for seed in seeds
        for run in runs
        if (run.name, seed) not in results.rows and (run.seeded or seed == seeds[0])
    ]
    prerequisites = {run.after.name: run.after for run, _ in pending if run.after}
    missing = {name for name in prerequisites if not (setting.get_directory(name) / "card.json").exists()}
    pending = [(run, 0) for name, run in prerequisites.items() if name in missing] + pending
    running, failed = {}, []
    # torch's threads do not survive a fork.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        while True:
            ready = [item for item in pending if not (item[0].after and item[0].after.name in missing)]
            for item in ready[: jobs - len(running)]:
                pending.remove(item)
                running[pool.submit(_execute_run, *item, setting)] = item[0].name
            if not running:
                return failed
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                if error := future.exception():
                    traceback.print_exception(error)
                    failed.append(name)
                else:
                    results.add(future.result())
                    missing.discard(name)
                    print(json.dumps(future.result()), flush=True)


def _execute_run(run, seed, setting):
    import torch

    torch.set_num_threads(1)
    started = time.perf_counter()
    scores = run.work(setting, seed, setting.get_directory(run.name, seed))
    seconds = round(time.perf_counter() - started)
    return {"run": run.name, "seed": seed, "scores": scores, "seconds": seconds}
