"""Distill a teacher, and compare the student with it on labelled data: scores, and the cost of `tag`.

By default the student is that of `turnsense distill`. With --architectures, students of several designs
are trained for --steps each. Each result is added to distillation.jsonl in the work directory.
"""

import argparse
import json
import shutil
import sys
import time

from measure import TURNSENSE, append_result, get_conditions, run_command, select_names
from models import Workspace

# The teacher's recipe in models.py -> the transcripts, whose labels are ignored, and the data to score on.
CASES = {
    "services-200": ("services/unlabelled", "services"),
    "banking77-10shot": ("banking77/train", "banking77"),
    "nlupp-banking": ("nlupp-banking/train", "nlupp-banking"),
}
# The fields of `StudentArchitecture`, or the number of the teacher's own lower layers to keep.
ARCHITECTURES = {
    "convolution-2x128": (2, 2, 128, 192),
    "convolution-3x96": (3, 3, 96, 128),
    "transformer-2x128": (2, 0, 128, 256),
    "teacher-1-layer": 1,
    "teacher-2-layers": 2,
}
_PRETRAINED_LEARNING_RATE = 5e-4


def distill_architecture(architecture, teacher_path, transcripts_path, options, output_directory):
    """Return the CPU seconds of training, without those of running the teacher."""
    from msgspec.structs import replace

    import turnsense
    from turnsense.nn.device import set_seed
    from turnsense.nn.encoder import Encoder
    from turnsense.training.distillation.options import DistillationOptions
    from turnsense.training.distillation.run import DEFAULT_OPTIMISER, DistillationRun
    from turnsense.training.distillation.student import StudentArchitecture, create_student_encoder
    from turnsense.training.fine_tuning import BaseModel
    from turnsense.training.progress import ProgressReporter

    set_seed(options.seed)
    optimiser = DEFAULT_OPTIMISER
    if isinstance(architecture, int):
        source = BaseModel(teacher_path).load_encoder().backbone.encoder
        encoder = Encoder(replace(source.config, layer_count=architecture))
        encoder.load_state_dict(source.state_dict(), strict=False)
        optimiser = replace(optimiser, encoder_learning_rate=_PRETRAINED_LEARNING_RATE)
    else:
        encoder = create_student_encoder(teacher_path, StudentArchitecture(*architecture))
    cache_directory = options.work / "teacher-vectors"  # shared by all architectures
    cache_directory.mkdir(exist_ok=True)
    run = DistillationRun(
        turnsense.load(teacher_path),
        encoder,
        turnsense.read(transcripts_path),
        DistillationOptions(seed=options.seed, device="cpu", steps=options.steps),
        cache_directory,
        ProgressReporter(is_shown=False),
        optimiser,
    )
    run.encode_corpus()
    start = time.process_time()
    run.train_student()
    seconds = time.process_time() - start
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    run.save_model(output_directory)
    return {"cpu_s": round(seconds)}


def measure_model(model_path, gold_path, workspace):
    tagged_path = workspace.work / "distillation-tagged.jsonl"
    tagging = run_command(*TURNSENSE, "tag", model_path, gold_path, "--out", tagged_path)
    scoring = run_command(sys.executable, workspace.shared / "score.py", gold_path, tagged_path)
    distillation = json.loads((model_path / "card.json").read_text("utf-8")).get("distillation")
    return {"scores": scoring.parse_reports()[0], "tagging": tagging.get_cost(), "card": distillation}


def iterate_results(name, options, workspace):
    teacher_path, _ = workspace.get_model(name)
    transcripts_path = workspace.get_data_path(CASES[name][0])
    gold_path = workspace.get_data_path(f"{CASES[name][1]}/{options.split}")
    yield {"model": "teacher"} | measure_model(teacher_path, gold_path, workspace)
    for design in ARCHITECTURES if options.architectures else ["default"]:
        student_path = workspace.work / f"{teacher_path.name}-student-{design}"
        if options.architectures:
            cost = distill_architecture(
                ARCHITECTURES[design], teacher_path, transcripts_path, options, student_path
            )
        else:
            arguments = teacher_path, transcripts_path, "--out", student_path, "--seed", options.seed
            cost = run_command(*TURNSENSE, "distill", *arguments, "--quiet").get_cost()
        yield {"model": design, "training": cost} | measure_model(student_path, gold_path, workspace)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--architectures", action="store_true", help=f"compare {', '.join(ARCHITECTURES)}")
    parser.add_argument("--steps", type=int, default=1000, help="for each of the architectures")
    Workspace.add_options(parser)
    options = parser.parse_args()
    workspace = Workspace.from_options(options)
    for name in select_names(parser, options.cases, CASES, "case"):
        for result in iterate_results(name, options, workspace):
            result = {"case": name, "split": options.split} | result | get_conditions()
            append_result(result, workspace.work / "distillation.jsonl")
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
