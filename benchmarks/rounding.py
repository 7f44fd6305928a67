"""What int8 costs: train once on services/train-200, save it as int8 and as float, and score both."""

import argparse
import time
from unittest.mock import patch

from measure import append_result, get_conditions
from models import Workspace

import turnsense
from turnsense.storage.atomic import write_directory_atomically
from turnsense.training import export
from turnsense.training.run import TrainingRun


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    Workspace.add_options(parser)
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    directories, save_model = (
        {precision: workspace.work / f"rounding-{precision}" for precision in ("int8", "float")},
        TrainingRun.save_model,
    )

    def save_both(run, directory):
        save_model(run, directory)
        with (
            write_directory_atomically(directories["float"]) as temporary_directory,
            patch.object(export, "quantise_encoder", lambda encoder, _: encoder),
        ):
            save_model(run, temporary_directory)

    started = time.perf_counter(), time.process_time()
    with patch.object(TrainingRun, "save_model", save_both):
        turnsense.train(
            workspace.get_data_path("services/train-200"), directories["int8"], seed=workspace.seed
        )
    print(
        f"Trained in {time.perf_counter() - started[0]:.0f} s ({time.process_time() - started[1]:.0f} CPU s)"
    )
    for precision, directory in directories.items():
        test = turnsense.read(workspace.get_data_path(f"services/{options.split}"))
        result = {"weights": precision, "scores": turnsense.evaluate(turnsense.load(directory), test).scores}
        append_result(result | get_conditions(), workspace.work / "rounding.jsonl")
        print(result)


if __name__ == "__main__":
    main()
