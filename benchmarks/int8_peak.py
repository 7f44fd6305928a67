"""How much of tagging is the encoder's matrix products, and how near they come to one core's int8 peak.

Needs Linux, a C compiler, and a processor with AVX-512 VNNI. Use a quiet machine.
"""

import argparse
import json
import os
import tempfile
import time
from collections import Counter, deque
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import append_result, get_conditions, run_command
from models import Workspace

import turnsense
from turnsense.backend.graph import OnnxGraph, onnxruntime

PRODUCT = "MatMulIntegerToFloat"
DIALOGUE_COUNT = 200


def measure_peak_gops(directory):
    source = Path(__file__).with_suffix(".c")
    run_command("cc", "-O2", source, "-o", directory / "peak")
    return max(int(run_command(directory / "peak").output) for _ in range(9))


def time_tagging(path, dialogues):
    """CPU seconds in all and in the encoder, and the encoder's batches."""
    model, call, batches, encoding = turnsense.load(path), OnnxGraph.__call__, [], []

    def call_and_time(graph, **arrays):
        started = time.thread_time()
        result = call(graph, **arrays)
        if "ids" in arrays:
            encoding.append(time.thread_time() - started)
            batches.append(arrays["ids"])
        return result

    started = time.process_time()
    with patch.object(OnnxGraph, "__call__", call_and_time):
        deque(model.tag(dialogues), 0)
    return time.process_time() - started, sum(encoding), batches


def profile_encoder(path, batches, directory):
    """Each kind of operator's microseconds on these batches, and the operations of the products."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern, options.enable_profiling = 1, False, True
    options.profile_file_prefix = str(directory / "profile")
    session = onnxruntime.InferenceSession(path / "encoder.onnx", options)
    for ids in batches:
        session.run(None, {"ids": ids})
    times, operations = Counter(), 0
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if event.get("cat") == "Node":
            arguments = event["args"]
            times[arguments["op_name"]] += event["dur"]
            if arguments["op_name"] == PRODUCT:
                (input_shape,), (output_shape,) = (
                    arguments[f"{end}_type_shape"][0].values() for end in ("input", "output")
                )
                operations += 2 * int(np.prod(input_shape)) * output_shape[-1]
    return times, operations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Workspace.add_options(parser)
    workspace = Workspace.from_options(parser.parse_args())
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    path = workspace.get_model("services-200")[0]
    dialogues = list(islice(turnsense.read(workspace.get_data_path("services/unlabelled")), DIALOGUE_COUNT))
    total, encoding, batches = time_tagging(path, dialogues)
    with tempfile.TemporaryDirectory() as directory:
        peak = measure_peak_gops(Path(directory))
        times, operations = profile_encoder(path, batches, Path(directory))
    gops = operations / times[PRODUCT] / 1000
    result = {
        "peak_gops": peak,
        "products_gops": round(gops),
        "percent_of_peak": round(100 * gops / peak),
        "encoder_percent_of_tagging": round(100 * encoding / total),
        "percent_of_encoder": {
            name: round(100 * value / times.total()) for name, value in times.most_common(8)
        },
    } | get_conditions()
    append_result(result, workspace.work / "int8_peak.jsonl")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
