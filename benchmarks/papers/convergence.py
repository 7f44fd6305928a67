"""Pretrain Kannan's encoder until the held-out loss stops falling, and score its neighbours at checkpoints.

Run it from benchmarks/ as `python -m papers.convergence DATA_DIRECTORY ENCODER...`. It pretrains on the text
of unlabelled and train, and prints one JSON line for each checkpoint. Checkpoints use dev for the held-out
loss and the queries. The first line (the untrained encoder) and the last also use test for the queries.
"""

import argparse
import json
import tempfile
import time
from itertools import islice, repeat
from pathlib import Path
from random import Random

import numpy as np
import torch

import turnsense
from papers.neighbours import join_texts, list_labelled_windows, measure_agreement
from turnsense.config import PRETRAINING_OBJECTIVES, ScheduleConfig, TrainingConfig
from turnsense.nn.device import select_device, use_device
from turnsense.recipes.kannan.decoder import get_window_ids
from turnsense.recipes.kannan.encoder import WindowEncoder, build_tokenizer, tokenise_dialogue
from turnsense.recipes.kannan.pretraining import SequencePretraining, WindowPairs
from turnsense.recipes.kannan.system import compute_learning_rate
from turnsense.recipes.sequences import RaggedArray
from turnsense.tasks.examples import Example
from turnsense.training.progress import ProgressReporter
from turnsense.training.trainer import Trainer, create_warmup_schedule

CANDIDATE_DIALOGUE_COUNT = 1000  # the first of train
MIN_LOSS_DECREASE = 0.005  # nats per token; a smaller decrease between checkpoints is a plateau
MAX_PLATEAU_COUNT = 3  # each earlier plateau divides the learning rate by 3
EVALUATION_BATCH_SIZE = 256


class NeighbourBenchmark:
    """The dialogues of each split, and their labelled windows. Those of train are the candidates."""

    def __init__(self, data_directory, window_size):
        self.dialogues = {
            split: list(turnsense.read(data_directory / f"{split}.jsonl.gz"))
            for split in ("train", "dev", "test")
        }
        self.windows = {
            split: list_labelled_windows(dialogues[:CANDIDATE_DIALOGUE_COUNT], window_size)
            for split, dialogues in self.dialogues.items()
        }

    @torch.no_grad()
    def score_encoder(self, embed_split, splits=("dev", "test")):
        """`embed_split(split)` returns a vector for each of `windows[split]`."""
        candidates = self.windows["train"], embed_split("train")
        return {
            split: measure_agreement(self.windows[split], embed_split(split), *candidates) for split in splits
        }


class PretrainingRun:
    """The recipe's encoder, decoder and batches, with the pairs of dev held out."""

    def __init__(self, benchmark, unlabelled, objective, options):
        dialogues = [*unlabelled, *benchmark.dialogues["train"]]
        self._roles = sorted(
            {turn.speaker for dialogue in benchmark.dialogues["train"] for turn in dialogue.turns}
        )
        self._tokenizer = build_tokenizer([dialogue.turns for dialogue in dialogues])
        self.pairs, self._held_out_pairs = (
            WindowPairs(
                [self._tokenise_turns(dialogue.turns) for dialogue in split], options.window, [objective]
            )
            for split in (dialogues, benchmark.dialogues["dev"])
        )
        self.network = SequencePretraining(WindowEncoder(self._tokenizer.get_vocab_size(), options.width))
        self.batches = self.network.iterate_batches(repeat(self.pairs), options.seed)
        self._inputs = {
            split: RaggedArray(
                get_window_ids(self._tokenise_turns(turns), centre, options.window)
                for turns, centre, _ in windows
            )
            for split, windows in benchmark.windows.items()
        }

    def embed_split(self, split):
        inputs, encoder = self._inputs[split], self.network.encoder.eval()
        batches = list(inputs.iterate_by_length(EVALUATION_BATCH_SIZE))
        vectors = torch.cat([encoder(*inputs.get_batch(rows)) for rows in batches])
        return vectors[torch.as_tensor(np.concatenate(batches).argsort())]

    @torch.no_grad()
    def measure_losses(self):
        """Return the held-out loss per token, and the loss given another source with the same first speaker.

        The two are equal if the decoder uses nothing of the encoding but the speaker.
        """
        self.network.eval()
        sources, windows = self._held_out_pairs.sources, self._held_out_pairs.windows
        targets = self._held_out_pairs.sample_targets(sources, Random(0))
        shuffled, speakers = sources.copy(), windows.pad_rows(sources, max_length=1)[:, 0].cpu().numpy()
        for speaker in np.unique(speakers):
            shuffled[speakers == speaker] = np.random.default_rng(0).permutation(sources[speakers == speaker])
        batches = np.array_split(
            windows.lengths[targets].argsort(), len(sources) // EVALUATION_BATCH_SIZE + 1
        )
        losses = {
            name: torch.cat(
                [self.network.compute_token_losses(windows, inputs[rows], targets[rows]) for rows in batches]
            )
            for name, inputs in (("loss", sources), ("shuffled_loss", shuffled))
        }
        return {name: round(values.mean().item(), 3) for name, values in losses.items()}

    def _tokenise_turns(self, turns):
        indices = {role: index for index, role in enumerate(self._roles)}
        examples = [
            Example(turn.text, turn.speaker, indices.get(turn.speaker, len(indices))) for turn in turns
        ]
        return tokenise_dialogue(examples, self._tokenizer, len(indices))


def iterate_checkpoints(benchmark, objective, options):
    """Yield the scores before training and at each checkpoint. The last has the reason for stopping."""
    deadline = time.monotonic() + 60 * options.minutes
    unlabelled = islice(turnsense.read(options.data_directory / "unlabelled.jsonl.gz"), options.dialogues)
    run = PretrainingRun(benchmark, unlabelled, objective, options)
    config = TrainingConfig(seed=options.seed, schedule=ScheduleConfig(checkpoint_seconds=np.inf))
    yield {"steps": 0} | benchmark.score_encoder(run.embed_split)
    rate_factor = compute_learning_rate(options.width) / config.optimiser.head_learning_rate
    step_count, plateau_count, best_loss, stop_reason = 0, 0, np.inf, None
    with tempfile.TemporaryDirectory() as checkpoint_directory:
        trainer = Trainer(run.network, config, Path(checkpoint_directory), "", ProgressReporter(False))
        while not stop_reason:
            rates = create_warmup_schedule(options.interval, rate_factor / 3**plateau_count)
            deadline_seconds = trainer.seconds + deadline - time.monotonic()
            step_count += trainer.run_phase(
                str(step_count), run.batches, run.network, rates, deadline_seconds
            )
            losses = run.measure_losses()
            plateau_count += losses["loss"] > best_loss - MIN_LOSS_DECREASE
            best_loss = min(best_loss, losses["loss"])
            if time.monotonic() >= deadline:
                stop_reason = "time limit"
            elif plateau_count == MAX_PLATEAU_COUNT:
                stop_reason = "converged"
            elif options.steps and step_count >= options.steps:
                stop_reason = "step limit"
            epochs = round(step_count * run.network.batch_size / len(run.pairs.sources), 2)
            scores = benchmark.score_encoder(run.embed_split, ("dev", "test") if stop_reason else ("dev",))
            yield {"steps": step_count, "epochs": epochs, **losses, **scores, "stop_reason": stop_reason}


def score_default_encoder(benchmark):
    from turnsense.nn.packed_batch import embed_texts
    from turnsense.training.encoder_loader import load_encoder
    from turnsense.training.hub import ENGLISH

    _, tokenizer, backbone = load_encoder(ENGLISH)
    return benchmark.score_encoder(
        lambda split: embed_texts(
            backbone.encoder, tokenizer, [join_texts(turns) for turns, *_ in benchmark.windows[split]]
        )
    )


def score_random_vectors(benchmark):
    return benchmark.score_encoder(lambda split: torch.randn(len(benchmark.windows[split]), 64))


BASELINES = {"default": score_default_encoder, "random": score_random_vectors}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="has unlabelled, train, dev and test as .jsonl.gz")
    parser.add_argument("encoders", nargs="+", choices=[*PRETRAINING_OBJECTIVES[:3], *BASELINES])
    parser.add_argument("--width", type=int, default=512, help="LSTM units in each direction")
    parser.add_argument("--window", type=int, default=1, help="turns in a window")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--dialogues", type=int, help="read only the first so many unlabelled dialogues")
    parser.add_argument("--interval", type=int, default=1000, help="steps between checkpoints")
    parser.add_argument("--steps", type=int, help="stop at the first checkpoint with this many steps")
    parser.add_argument("--minutes", type=float, default=np.inf, help="wall time limit for each objective")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    benchmark = NeighbourBenchmark(options.data_directory, options.window)
    setting = {"data": options.data_directory.name, "width": options.width, "window": options.window}
    for name in options.encoders:
        with use_device(select_device(options.device), options.seed):
            rows = (
                [BASELINES[name](benchmark)]
                if name in BASELINES
                else iterate_checkpoints(benchmark, name, options)
            )
            for row in rows:
                cost = {"cpu_s": round(time.process_time())}
                print(json.dumps({"encoder": name} | setting | row | cost), flush=True)


if __name__ == "__main__":
    main()
