"""The models that the benchmarks use. Each is trained once, with default settings, into a work directory."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import derived
from measure import ROOT, TURNSENSE, get_conditions, run_command


@dataclass(frozen=True)
class Recipe:
    """Paths are relative to the data directory, and data sets go without `.jsonl.gz`."""

    train: str
    derive: Callable | None = None
    concepts: str | None = None
    unlabelled: str | None = None
    options: tuple[str, ...] = ()
    base_model: str | None = None


STARTER = "symptoms"
CONCEPTS = "consultations/concepts.yml"
RECIPES = {
    "services-200": Recipe("services/train-200"),
    "services-200-rule": Recipe("services/train-200", derived.remove_state),
    "services-200-unlabelled": Recipe(
        "services/train-200", unlabelled="services/unlabelled", options=("--minutes", "30")
    ),
    "services": Recipe("services/train"),
    "kvret": Recipe("kvret/train"),
    "atis": Recipe("atis/train"),
    "banking77-10shot": Recipe("banking77/train-10shot"),
    "banking77-67-intents": Recipe("banking77/train-10shot", partial(derived.split_intents, is_new=False)),
    "banking77-continued": Recipe(
        "banking77/train-10shot",
        partial(derived.split_intents, is_new=True),
        base_model="banking77-67-intents",
    ),
    "nlupp-banking": Recipe("nlupp-banking/train-small"),
    "restaurants8k": Recipe("restaurants8k/train-128"),
    # A live bot's traffic is its test file. Training reads only its text.
    "hint3-sofmattress": Recipe("hint3-sofmattress/train", unlabelled="hint3-sofmattress/test"),
    "hint3-powerplay11": Recipe("hint3-powerplay11/train", unlabelled="hint3-powerplay11/test"),
    "banking77": Recipe("banking77/train"),
    "banking77-nine-tenths": Recipe("banking77/train", derived.select_training),
    "clinc150-10shot": Recipe("clinc150/train-10shot"),
    "consultations": Recipe("consultations/train", None, CONCEPTS, "consultations/unlabelled"),
    "consultations-15": Recipe("consultations/train-15", None, CONCEPTS, "consultations/unlabelled"),
    "cmdd": Recipe(
        "cmdd/train", options=("--encoder", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    ),
}


@dataclass(frozen=True)
class Workspace:
    shared: Path
    work: Path
    seed: int

    @staticmethod
    def add_options(parser):
        parser.add_argument(
            "--shared", type=Path, default=ROOT.parent / "shared", help="holds data/, peers/ and score.py"
        )
        parser.add_argument(
            "--work", type=Path, default=ROOT / "build/benchmarks", help="keeps models and results"
        )
        parser.add_argument("--seed", type=int, default=0)

    @classmethod
    def from_options(cls, options):
        if not (options.shared / "score.py").exists():
            raise SystemExit(f"{options.shared} has no score.py. Give the data's directory with --shared.")
        options.work.mkdir(parents=True, exist_ok=True)
        return cls(options.shared.resolve(), options.work.resolve(), options.seed)

    def get_data_path(self, name):
        return self.shared / "data" / (name if Path(name).suffix else f"{name}.jsonl.gz")

    def get_model(self, name):
        """The model's directory, and what training it cost, if it was trained here."""
        directory = self.work / (f"{name}-seed{self.seed}" if self.seed else name)
        record_path = directory.with_suffix(".training.json")
        if not (directory / "card.json").exists():
            cost = (
                self._build_starter(directory) if name == STARTER else self._train(RECIPES[name], directory)
            )
            record_path.write_text(json.dumps(cost.get_cost() | get_conditions()))
        return directory, json.loads(record_path.read_text()) if record_path.exists() else None

    def _train(self, recipe, directory):
        data = self.get_data_path(recipe.train)
        if recipe.derive:
            data = derived.write_dialogues(
                recipe.derive(derived.read_dialogues(data)), directory.with_suffix(".train.jsonl")
            )
        options = ["--seed", self.seed, *recipe.options]
        if recipe.base_model:
            options += ["--from", self.get_model(recipe.base_model)[0]]
        if recipe.concepts:
            options += ["--concepts", self.get_data_path(recipe.concepts)]
        if recipe.unlabelled:
            options += ["--unlabelled", self.get_data_path(recipe.unlabelled)]
        return run_command(*TURNSENSE, "train", data, "--out", directory, *options)

    def _build_starter(self, directory):
        """With an empty cache, the cost is that of a first use."""
        code = f"import turnsense; print(turnsense.load({STARTER!r}).path)"
        with tempfile.TemporaryDirectory() as cache:
            first_use = run_command(sys.executable, "-c", code, env=os.environ | {"TURNSENSE_CACHE": cache})
            shutil.copytree(first_use.output.splitlines()[-1], directory, dirs_exist_ok=True)
        return first_use
