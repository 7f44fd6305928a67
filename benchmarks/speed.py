"""Time turnsense beside its peers in one run. Use a quiet machine.

A peer runs with the Python of an environment of its own, and is left out when none is given.
Models come from the work directory of accuracy.py, and are trained if they are not there.
Each result is added to speed.jsonl there, one JSON object a line.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

import derived
from measure import ROOT, TURNSENSE, append_result, get_conditions, run_command, select_names
from models import CONCEPTS, STARTER, Workspace

PROBE = (sys.executable, Path(__file__).with_name("probe.py"))
START_COUNT = 5


def compute_ratio(a, b):
    return round(a / b, 2)


def tag_file(model, data, env=None):
    """The whole command is timed, from start to exit."""
    turns = sum(len(dialogue["turns"]) for dialogue in derived.read_dialogues(data))
    tagging = run_command(*TURNSENSE, "tag", model, data, "--out", os.devnull, env=env)
    return {"turns": turns, "turns_per_s": round(turns / tagging.wall_s)} | tagging.get_cost()


def time_first_answer(model, data, workspace, env=None):
    path = derived.write_dialogues(
        islice(derived.read_dialogues(data), 1), workspace.work / "one-dialogue.jsonl"
    )
    return statistics.median(
        run_command(*TURNSENSE, "tag", model, path, env=env).wall_s for _ in range(START_COUNT)
    )


def write_sample(name, dialogue_count, workspace):
    """Return a file with about `dialogue_count` evenly spaced dialogues of a data set, or else with all."""
    path = workspace.get_data_path(name)
    if not dialogue_count:
        return path
    dialogues = list(derived.read_dialogues(path))
    sample = dialogues[:: max(len(dialogues) // dialogue_count, 1)]
    return derived.write_dialogues(sample, workspace.work / f"{name.replace('/', '-')}-sample.jsonl")


def time_versions(workspace, options):
    """The default model beside its `--student`, and beside the release in `--baseline`."""
    model = workspace.get_model("services-200")[0]
    versions = {"default": (model, None)}
    if options.student:
        versions["student"] = options.student, None
    if options.baseline:
        environment = os.environ | {"PYTHONPATH": str(options.baseline)}
        versions["baseline"] = options.baseline_model or model, environment
    calls = write_sample("services/unlabelled", options.dialogues, workspace)
    test = write_sample("services/test", options.live_dialogues, workspace)
    timings = {}
    for name, (directory, env) in versions.items():
        timings[name] = {
            "first_answer_s": time_first_answer(directory, test, workspace, env),
            "command": tag_file(directory, calls, env),
            "live": run_command(*PROBE, "live", test, directory, env=env).parse_reports()[0],
        }
        print(name, json.dumps(timings[name]), flush=True)
    if baseline := timings.get("baseline"):
        timings["times_better"] = {
            name: {
                "throughput": compute_ratio(
                    baseline["command"]["wall_s"], timings[name]["command"]["wall_s"]
                ),
                "latency": compute_ratio(baseline["live"]["p50_ms"], timings[name]["live"]["p50_ms"]),
            }
            for name in versions.keys() - {"baseline"}
        }
    return timings


def time_services(workspace, options):
    model, training = workspace.get_model("services-200")
    test = workspace.get_data_path("services/test")
    live = run_command(*PROBE, "live", test, model)
    timings = {
        "training": training,
        "command": tag_file(model, workspace.get_data_path("services/unlabelled")),
        "batch": run_command(*PROBE, "batch", test, model).parse_reports()[0],
        "live": live.parse_reports()[0] | {"peak_mb": live.peak_mb},
        "first_answer_s": time_first_answer(model, test, workspace),
    }
    if not options.rasa:
        return {"turnsense": timings}
    rasa = _time_rasa(workspace, options)
    ratios = {
        "throughput": compute_ratio(timings["command"]["turns_per_s"], rasa["turns_per_s"]),
        "latency": compute_ratio(rasa["p50_ms"], timings["live"]["p50_ms"]),
        "start": compute_ratio(rasa["load_s"], timings["first_answer_s"]),
        "memory": compute_ratio(rasa["peak_mb"], timings["command"]["peak_mb"]),
    }
    if training and rasa["train_s"]:
        ratios["training"] = compute_ratio(rasa["train_s"], training["wall_s"])
    return {"turnsense": timings, "rasa": rasa, "times_better": ratios}


def _time_rasa(workspace, options):
    work = options.rasa_work or workspace.work / "rasa"
    data = workspace.get_data_path("services/train-200"), workspace.get_data_path("services/test")
    command = options.rasa, workspace.shared / "peers/rasa_diet.py", *data, work
    trained = not (work / "model.tar.gz").exists()
    train_s = run_command(*command).parse_reports()[-1]["train_s"] if trained else options.rasa_train_seconds
    # With the model kept, this run shows the load time and memory of tagging alone.
    tagging = run_command(*command)
    return tagging.parse_reports()[-1] | {"peak_mb": tagging.peak_mb, "train_s": train_s}


def time_state(workspace, _):
    models = (workspace.get_model(name)[0] for name in ("services-200", "services-200-rule"))
    learned, rule = run_command(
        *PROBE, "live", workspace.get_data_path("services/test"), *models
    ).parse_reports()
    added = round(100 * (learned["p50_ms"] / rule["p50_ms"] - 1), 1)
    return {"learned": learned, "rule": rule, "latency_added_percent": added}


def time_consultations(workspace, options):
    return _compare_with_medspacy(workspace.get_model("consultations")[0], workspace, options)


def time_starter(workspace, options):
    model = options.student or workspace.get_model(STARTER)[0]
    return _compare_with_medspacy(model, workspace, options)


def _compare_with_medspacy(model, workspace, options):
    test = write_sample("consultations/test", options.dialogues, workspace)
    timings = {
        "batch": run_command(*PROBE, "batch", test, model).parse_reports()[0],
        "command": tag_file(model, test),
    }
    if not options.medspacy:
        return {"turnsense": timings}
    peer = run_command(
        options.medspacy,
        workspace.shared / "peers/medspacy_context.py",
        workspace.get_data_path(CONCEPTS),
        test,
    )
    # Neither side's rate includes loading. The faster of the peer's two set-ups counts.
    fastest = max(setup["turns_per_s"] for setup in peer.parse_reports())
    ratios = {"throughput": compute_ratio(timings["batch"]["turns_per_s"], fastest)}
    return {"turnsense": timings, "medspacy": peer.parse_reports(), "times_better": ratios}


def time_banking77(workspace, options):
    model, training = workspace.get_model("banking77-10shot")
    train, test = workspace.get_data_path("banking77/train-10shot"), workspace.get_data_path("banking77/test")
    timings = {job: run_command(*PROBE, job, test, model).parse_reports()[0] for job in ("batch", "live")}
    result = {"turnsense": timings | {"training": training}}
    if options.setfit:
        peer = run_command(options.setfit, workspace.shared / "peers/setfit_intents.py", train, test)
        result["setfit"] = peer.parse_reports()[-1]
    return result


def measure_install(_, options):
    """The size of site-packages. For turnsense, what `pip install .` adds to a new environment."""
    with tempfile.TemporaryDirectory() as directory:
        run_command(sys.executable, "-m", "venv", directory)
        python = Path(directory, "bin/python")
        empty = _measure_packages_mb(python)
        run_command(python, "-m", "pip", "install", "--quiet", ROOT)
        sizes = {"turnsense_mb": _measure_packages_mb(python) - empty}
    peers = {"rasa_mb": options.rasa, "medspacy_mb": options.medspacy, "setfit_mb": options.setfit}
    return sizes | {name: _measure_packages_mb(python) for name, python in peers.items() if python}


def _measure_packages_mb(python):
    directory = Path(
        run_command(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").output.strip()
    )
    return round(sum(path.lstat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6)


PARTS = {
    part.__name__.partition("_")[2]: part
    for part in (
        time_versions,
        time_services,
        time_state,
        time_consultations,
        time_starter,
        time_banking77,
        measure_install,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    for peer in ("rasa", "medspacy", "setfit"):
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"a Python that has {peer}")
    parser.add_argument("--rasa-work", type=Path, help="a directory that keeps Rasa's trained model")
    parser.add_argument("--rasa-train-seconds", type=float, help="how long that model took to train")
    parser.add_argument("--student", type=Path, help="a distilled model, for `versions` or else `starter`")
    parser.add_argument("--baseline", type=Path, help="the src directory of an earlier release")
    parser.add_argument("--baseline-model", type=Path, help="services-200 in that release's format")
    parser.add_argument("--dialogues", type=int, help="the size of a sample, for `versions` and findings")
    parser.add_argument("--live-dialogues", type=int, help="the size of the live sample of `versions`")
    Workspace.add_options(parser)
    options = parser.parse_args()
    names = select_names(parser, options.parts, PARTS, "part")
    workspace = Workspace.from_options(options)
    for name in names:
        before = get_conditions()
        result = {"part": name} | PARTS[name](workspace, options) | before
        append_result(result, workspace.work / "speed.jsonl")
        print(json.dumps(result, indent=2), flush=True)


if __name__ == "__main__":
    main()
