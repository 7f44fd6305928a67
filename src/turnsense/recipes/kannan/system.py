"""Pretrain an encoder or load a pretrained one, then train it on the labels."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from msgspec.structs import replace
from safetensors.torch import save
from torch import Tensor, nn

from turnsense.backend.graph import Array
from turnsense.config import PRETRAINING, TrainingConfig
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.nn.graph_export import GraphSpec, write_graph
from turnsense.recipes.kannan.decoder import NO_FINDING, decode_label, encode_label, get_window_ids
from turnsense.recipes.kannan.encoder import (
    PRETRAINED_FILE,
    WindowEncoder,
    build_tokenizer,
    load_pretrained,
    tokenise_dialogue,
)
from turnsense.recipes.kannan.heads import FeedForwardDecoder, SequenceDecoder
from turnsense.recipes.kannan.pretraining import SequencePretraining, WindowPairs
from turnsense.recipes.kannan.scores import compute_paper_scores
from turnsense.recipes.options import KannanOptions
from turnsense.recipes.sequences import RaggedArray
from turnsense.recipes.system import System
from turnsense.tasks.examples import DialogueSegment
from turnsense.training.inputs import TrainingInputs
from turnsense.training.progress import ProgressReporter
from turnsense.training.sources.unlabelled import UnlabelledCorpus
from turnsense.training.trainer import Trainer, create_decay_schedule


class KannanNetwork(nn.Module):
    def __init__(self, encoder: WindowEncoder, options: KannanOptions, concepts: int) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(not options.frozen)
        self.decoder = (
            SequenceDecoder(options.width, concepts, options.beam)
            if options.decoder == "sequence"
            else FeedForwardDecoder(options.width, concepts)
        )

    def forward(self, ids: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        labels, probabilities = self.decoder(self.encoder(ids, lengths))
        return {"labels": labels, "chances": probabilities}


class KannanSystem(System):
    network: KannanNetwork

    def __init__(self, inputs: TrainingInputs, config: TrainingConfig, options: KannanOptions) -> None:
        if not any(turn.findings for dialogue in inputs.dialogues for turn in dialogue.turns):
            raise InputError(
                f'{options.name} learns findings, and no turn has any. Give some turns "findings".'
            )
        super().__init__(
            TrainingInputs(_keep_findings(inputs.dialogues), inputs.dev and _keep_findings(inputs.dev)),
            config,
            options,
        )
        self._concepts = self.schema.tasks["findings"].concepts
        self._options, self.batch_size = options, 96
        self.learning_rate = compute_learning_rate(options.width)
        self._roles = [role.name for role in self.schema.roles]
        self.pretraining: SequencePretraining | None = None
        self.network = KannanNetwork(self._create_encoder(inputs, config), options, len(self._concepts))
        examples = [
            (ids, label)
            for dialogue in self.segments
            for index, ids in self._iterate_windows(dialogue)
            for label in [
                encode_label(*predicted) for predicted in dialogue[index].targets["findings"].statuses.items()
            ]
            or [NO_FINDING]
        ]
        self.examples = RaggedArray(ids for ids, _ in examples)
        self._labels = np.array([label for _, label in examples], np.int64)
        dev = [
            (dialogue.turns[index], ids)
            for dialogue in self.dev
            for index, ids in self._iterate_windows(self.example_encoder.encode_dialogue(dialogue))
        ]
        self._dev_turns, self._dev = [turn for turn, _ in dev], RaggedArray(ids for _, ids in dev)

    def run_pretraining(self, trainer: Trainer, progress: ProgressReporter) -> None:
        if pretraining := self.pretraining:
            step_count = int(self.training_record["steps"])
            progress.total_step_count += step_count
            batches = pretraining.iterate_batches(self._pretraining_epochs, trainer.seed)
            rate_factors = create_decay_schedule(step_count, self.rate_factor)
            trainer.run_phase(PRETRAINING, batches, pretraining, rate_factors)
            weights = pretraining.encoder.state_dict()
            trainer.run_stage_once("transfer", lambda: str(self.network.encoder.load_state_dict(weights)))

    def compute_loss(self, rows: Array) -> Tensor:
        encodings = self.network.encoder(*self.examples.get_batch(rows))
        return self.network.decoder.compute_loss(encodings, torch.as_tensor(self._labels[rows]))

    def compute_dev_score(self) -> float:
        labels = np.zeros(len(self._dev), np.int64)
        for rows in self._dev.iterate_by_length(256):
            labels[rows] = self.network(*self._dev.get_batch(rows))["labels"].cpu().numpy()
        predicted = [Turn("", findings=decode_label(label, self._concepts)) for label in labels.tolist()]
        return fmean(compute_paper_scores(self._dev_turns, predicted).values())

    def export_network(self, model_directory: Path) -> None:
        ids, lengths = torch.ones(2, 5).long(), torch.tensor([3, 5])
        spec = GraphSpec("turns.onnx", self.network, {"ids": (ids, 0, 1), "lengths": (lengths, 0)})
        write_graph(spec, self.network, model_directory)
        if self.pretraining:
            (model_directory / PRETRAINED_FILE).write_bytes(save(self.pretraining.encoder.cpu().state_dict()))

    def _create_encoder(self, inputs: TrainingInputs, config: TrainingConfig) -> WindowEncoder:
        hidden_size = self._options.width
        if config.encoder:
            self.tokenizer, encoder, card = load_pretrained(Path(config.encoder), self._roles)
            if card.variant["width"] != hidden_size:
                raise InputError(
                    f"{config.encoder} has width {card.variant['width']}, not {hidden_size}. Give that width."
                )
            self.encoder_name, self.sources = Path(config.encoder).resolve().name, [card.fingerprint]
            return encoder
        corpus = UnlabelledCorpus(inputs.unlabelled, self._roles, config.seed) if inputs.unlabelled else None
        dialogues = self.segments + (corpus.first_sample if corpus else [])
        self.encoder_name, self.tokenizer = "none", build_tokenizer(dialogues)
        vocabulary_size = self.tokenizer.get_vocab_size()
        if corpus:
            epochs = map(self._create_pairs, corpus.iterate_epochs())
            pairs = next(epochs)
            self._pretraining_epochs = chain([pairs], epochs)
            self.pretraining = SequencePretraining(WindowEncoder(vocabulary_size, hidden_size))
            steps = config.schedule.get_step_count(PRETRAINING)
            steps = self.pretraining.compute_default_step_count(pairs) if steps is None else steps
            self.training_record |= {
                "objective": ",".join(config.schedule.pretraining_objectives),
                "steps": str(steps),
            }
            self.sizes["unlabelled_turns"], self.sources = corpus.turn_count, [corpus.digest]
        return WindowEncoder(vocabulary_size, hidden_size)

    def _create_pairs(self, sample: Sequence[DialogueSegment]) -> WindowPairs:
        """Return one pretraining epoch: the labelled dialogues and a `sample` of the unlabelled ones."""
        turns = [
            tokenise_dialogue(dialogue, self.tokenizer, len(self._roles))
            for dialogue in chain(self.segments, sample)
        ]
        return WindowPairs(turns, self._options.window, self.config.schedule.pretraining_objectives)

    def _iterate_windows(self, dialogue: DialogueSegment) -> Iterator[tuple[int, list[int]]]:
        """Yield the index of each labelled turn, and the tokens of its window."""
        turns = tokenise_dialogue(dialogue, self.tokenizer, len(self._roles))
        for index, turn in enumerate(dialogue):
            if "findings" in turn.targets:
                yield index, get_window_ids(turns, index, self._options.window)


def compute_learning_rate(hidden_size: int) -> float:
    """Return the peak learning rate of pretraining and of supervised training."""
    return float(2e-3 * (512 / hidden_size) ** (1 / 3))


def _keep_findings(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    return [
        Dialogue(
            [
                replace(turn.unlabelled(), speaker_role=turn.speaker_role, findings=turn.findings)
                for turn in dialogue.turns
            ],
            dialogue.id,
        )
        for dialogue in dialogues
    ]
