"""Measure batch tagging, and check that it survives the loss of a Ray node. Needs Linux or macOS.

rate     tags one file with threads, with worker processes and on a local Ray. Use a quiet machine.
failure  tags it on two Ray nodes on loopback, kills a worker and then a node, and compares the output with
         one process's. It exits with an error if they differ.
shared   does the same with file:// URIs, which the workers read and write themselves; to Parquet.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import derived
from measure import TURNSENSE, append_result, get_conditions, run_command
from models import Workspace

from turnsense.batch.ray_connection import start_local_ray
from turnsense.cpu import get_cpu_count

SHARD_COUNT = 24
TIMEOUT_SECONDS = 1800


def measure_rate(model, data_path, turn_count, directory):
    configurations = {
        "one_core": (["--workers", 1], {"TURNSENSE_CORES": "1"}),
        "threads": (["--workers", 1], {}),
        "processes": (["--workers", max(2, get_cpu_count())], {}),
        "ray": (["--ray", "local"], {}),
    }
    result = {}
    for configuration, (options, env) in configurations.items():
        output_directory = directory / configuration
        tag_process = run_command(
            *TURNSENSE,
            "tag",
            model,
            data_path,
            "--out",
            f"{output_directory}/",
            "--to",
            "parquet",
            *options,
            env=os.environ | env,
        )
        result[configuration] = {
            "wall_s": tag_process.wall_s,
            "turns_per_s": round(turn_count / tag_process.wall_s),
        }
        # Ray's workers are not children of the command, so their time and memory cannot be counted.
        if configuration != "ray":
            result[configuration] |= {
                "cpu_ms_per_turn": round(1000 * tag_process.cpu_s / turn_count, 3),
                "peak_mb": tag_process.peak_mb,
            }
    size = sum(part.stat().st_size for part in output_directory.iterdir())
    return result | {"parquet_bytes_per_turn": round(size / turn_count)}


def check_node_failure(model, data_path, turn_count, directory, format_path=str, format="jsonl"):
    output_directory = directory / "tagged"
    with start_local_ray(cpu_count=1) as head:
        address = head.address_info["gcs_address"]
        command = [
            *TURNSENSE,
            "tag",
            model,
            format_path(data_path),
            "--out",
            f"{format_path(output_directory)}/",
            "--to",
            format,
        ]
        command += ["--ray", address, "--shard-turns", turn_count // SHARD_COUNT]
        result = _run_with_failures([str(argument) for argument in command], output_directory, address)
    expected_output = run_command(*TURNSENSE, "tag", model, data_path, "--workers", 1).output
    if not expected_output or run_command(*TURNSENSE, "convert", output_directory).output != expected_output:
        sys.exit(f"The output differs from one process's: {result}")
    return result | {"same_output": True}


def check_shared_storage_failure(model, data_path, turn_count, directory):
    return check_node_failure(model, data_path, turn_count, directory, Path.as_uri, "parquet")


def _run_with_failures(command, output_directory, address):
    def count_parts():
        return len(list(output_directory.glob("part-*")))

    def find_busy_worker(node, min_part_count):
        """Return a process of `node` that is tagging, once `min_part_count` parts are written."""
        if tag_process.poll() is not None:
            sys.exit("The run ended before a worker could be killed. Give more --dialogues.")
        tasks = [
            child for child in node.children(recursive=True) if "process_block" in _get_command_line(child)
        ]
        return count_parts() >= min_part_count and next(iter(tasks), None)

    with _start_second_node(address) as node, subprocess.Popen(command) as tag_process:
        try:
            _wait_until(lambda: find_busy_worker(node, 2)).kill()
            result = {"parts_when_worker_killed": count_parts()}
            _wait_until(lambda: find_busy_worker(node, result["parts_when_worker_killed"] + 4))
            _kill_process_tree(node)
            result["parts_when_node_killed"] = count_parts()
            if tag_process.wait(TIMEOUT_SECONDS):
                sys.exit("Tagging failed.")
        finally:
            tag_process.terminate()
    return result | {"parts": count_parts()}


@contextmanager
def _start_second_node(address):
    """Yield the raylet process. The node starts as in ray.cluster_utils: `ray start` leaves loopback."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    import psutil  # isort: skip (it comes with Ray)

    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    resources = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 200_000_000}
    settings = RayParams(gcs_address=address, include_log_monitor=False, **ports, **resources)
    node = Node(settings, head=False, shutdown_at_exit=False, spawn_reaper=False)
    try:
        yield psutil.Process(node.all_processes["raylet"][0].process.pid)
    finally:
        node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)


def _get_command_line(process):
    with suppress(Exception):  # the process may have exited
        return " ".join(process.cmdline())
    return ""


def _kill_process_tree(node):
    import psutil

    for process in [node, *node.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _wait_until(get_result):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := get_result()):
        if time.monotonic() > deadline:
            sys.exit(f"Timed out after {TIMEOUT_SECONDS} seconds.")
        time.sleep(0.2)
    return result


BENCHMARKS = {"rate": measure_rate, "failure": check_node_failure, "shared": check_shared_storage_failure}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=BENCHMARKS)
    parser.add_argument(
        "--dialogues", type=int, help="the number to take from services/unlabelled; all by default"
    )
    Workspace.add_options(parser)
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    model, run_conditions = workspace.get_model("services-200")[0], get_conditions()
    dialogues = list(
        islice(derived.read_dialogues(workspace.get_data_path("services/unlabelled")), options.dialogues)
    )
    turn_count = sum(len(dialogue["turns"]) for dialogue in dialogues)
    with tempfile.TemporaryDirectory() as directory:
        data_path = derived.write_dialogues(dialogues, Path(directory, "calls.jsonl"))
        measurements = BENCHMARKS[options.part](model, data_path, turn_count, Path(directory))
    result = {"part": options.part, "turns": turn_count} | measurements | run_conditions
    append_result(result, workspace.work / "cluster.jsonl")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
