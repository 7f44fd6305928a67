"""Whole commands, from start to exit."""

import os
import shutil

from measure import ROOT, TURNSENSE, run_command
from models import STARTER

from timings import inputs


def _time_call(operation, size, *arguments):
    return {"what": operation, "input": size} | run_command(*TURNSENSE, *arguments).get_cost()


def time_commands(workspace, directory, sizes):
    model, starter = workspace.get_model("services-200")[0], workspace.get_model(STARTER)[0]
    yield _time_call("--help", "small", "--help")
    yield _time_call("card", "small", "card", model)
    # A dry run sends no request.
    llm_options = "--llm", "http://127.0.0.1/v1", "--llm-model", "none", "--dry-run"
    for size, turn_count in sizes.items():
        calls, labelled, visits, recordings = (
            inputs.write_sample(workspace, name, turn_count, directory)
            for name in ("services/unlabelled", "services/train", "consultations/unlabelled", "calls/train")
        )
        tagged, index = directory / "tagged.jsonl", directory / f"{size}.index"
        runs = {
            "tag": ("tag", model, calls, "--out", tagged),
            "evaluate": ("evaluate", model, labelled),
            "report": ("report", starter, visits, "--out", directory / "review.html"),
            "redact": ("redact", recordings, "--out", directory / "redacted.jsonl"),
            "check": ("check", labelled),
            "summary": ("summary", tagged),
            "suggest": ("suggest", model, calls),
            "annotate --dry-run": ("annotate", calls, "--schema", ROOT / "examples/schema.yml", *llm_options),
            "index": ("index", calls, "--out", index),
            "search": ("search", index, "a table for two tonight"),
            "discover": ("discover", index, "--map", directory / "map.html"),
        }
        for suffix in ("csv", "parquet", "xlsx"):
            table = directory / f"tagged.{suffix}"
            runs[f"convert to {suffix}"] = "convert", tagged, "--out", table
            runs[f"convert from {suffix}"] = "convert", table, "--out", os.devnull
        if size == "small":
            del runs["discover"]  # one dialogue has no groups
        yield from (_time_call(operation, size, *arguments) for operation, arguments in runs.items())
        shutil.rmtree(index)


def time_shapes(workspace, directory, sizes):
    """Inputs of an unusual shape, each with about as much text as the large input."""
    model, starter = workspace.get_model("services-200")[0], workspace.get_model(STARTER)[0]
    tagged, turn_count = directory / "tagged.jsonl", sizes["large"]
    path = inputs.write_long_dialogue(workspace, turn_count, directory)
    yield _time_call("tag", f"one {turn_count:,}-turn dialogue", "tag", model, path, "--out", tagged)
    yield _time_call("summary", "that dialogue, tagged", "summary", tagged)
    path = inputs.write_tiny_files(workspace, file_count := turn_count // 5, directory)
    yield _time_call("tag", f"{file_count:,} two-turn files", "tag", model, path, "--out", tagged)
    long_count = max(turn_count // 2_500, 1)
    size = f"{long_count} turns of 100,000 characters"
    path = inputs.write_long_turns(workspace, "services/unlabelled", long_count, directory)
    yield _time_call("tag", size, "tag", model, path, "--out", tagged)
    path = inputs.write_long_turns(workspace, "consultations/unlabelled", long_count, directory)
    yield _time_call("report", size, "report", starter, path, "--out", directory / "review.html")


def time_training(workspace, directory, sizes):
    """accuracy.py times training on the usual data, and on fifteen times as much."""
    labelled, model = inputs.write_many_intents(workspace, directory), directory / "model"
    many = "1,000 intents, 10,000 turns"
    yield _time_call("check", many, "check", labelled)
    yield _time_call("train", many, "train", labelled, "--out", model, "--quiet")
    yield _time_call("tag", many, "tag", model, labelled, "--out", os.devnull)
    for size in ("small", "large"):
        calls = inputs.write_sample(workspace, "services/unlabelled", sizes[size], directory)
        options = "--steps", 20, "--out", directory / "encoder", "--quiet"
        yield _time_call("pretrain, 20 steps", size, "pretrain", calls, *options)
    teacher = workspace.get_model("services-200")[0]
    for size in ("usual", "large"):
        calls = inputs.write_sample(workspace, "services/unlabelled", sizes[size], directory)
        options = "--steps", 20, "--out", directory / "student", "--quiet"
        yield _time_call("distill, 20 steps", size, "distill", teacher, calls, *options)
