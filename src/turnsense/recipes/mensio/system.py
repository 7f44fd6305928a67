"""Train and export any row of the paper's table."""

import hashlib
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from random import Random

import numpy as np
import torch
from msgspec import UNSET
from msgspec.structs import replace
from torch import Tensor
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.config import TrainingConfig
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.nn.graph_export import GraphSpec, write_graph
from turnsense.nn.losses import IGNORED
from turnsense.recipes.mensio.crf import WordCRF
from turnsense.recipes.mensio.network import AttentionRNN, IntentNetwork
from turnsense.recipes.mensio.samples import Samples
from turnsense.recipes.mensio.turn_network import NO_INTENT
from turnsense.recipes.options import MensioOptions
from turnsense.recipes.system import System
from turnsense.recipes.vocabulary import count_words, create_word_tokenizer, read_glove
from turnsense.tasks.counters import compute_percentage
from turnsense.tasks.intent.decoder import compute_probabilities
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.hub import select_default_encoder
from turnsense.training.inputs import TrainingInputs

_STREAM_DIALOGUE_COUNT = (
    8  # dialogues in a stream; one stream of all would never show how a conversation starts
)
_VECTOR_DEVIATION = 0.4  # the standard deviation of word vectors, whatever their source


class MensioSystem(System):
    network: IntentNetwork

    def __init__(self, inputs: TrainingInputs, config: TrainingConfig, options: MensioOptions) -> None:
        if not any(isinstance(turn.intent, str) for dialogue in inputs.dialogues for turn in dialogue.turns):
            raise InputError(
                f'{options.name} learns intents, and no turn has one. Give some turns an "intent".'
            )
        dev = inputs.dev and _keep_intents(inputs.dev, options)
        super().__init__(TrainingInputs(_keep_intents(inputs.dialogues, options), dev), config, options)
        self._options, intent_count = options, len(self.schema.tasks["intent"].intents)
        self._class_count = intent_count + any(
            turn.targets.get("intent") == intent_count for dialogue in self.segments for turn in dialogue
        )
        self.batch_size, self.learning_rate = 32, 2e-2 if options.crf == "words" else 3e-3
        texts = [turn.text for dialogue in self.segments for turn in dialogue]
        if options.crf == "words":
            self.encoder_name, self.tokenizer = "none", create_word_tokenizer(sorted(count_words(texts)))
            self.network = WordCRF(self.tokenizer.get_vocab_size(), self._class_count)
        elif options.crf:
            self.network = WordCRF(self._load_word_vectors(config.encoder, texts), self._class_count)
        else:
            vectors = self._load_word_vectors(config.encoder, texts)
            slot_types = len(self.schema.tasks["slots"].slot_types) if "slots" in self.schema.tasks else 0
            self.network = AttentionRNN(vectors, options.width, self._class_count, slot_types, options.cell)
        # Shuffled, or data that is sorted by intent would teach that the intent never changes.
        order = Random(config.seed).sample(self.segments, len(self.segments))
        streams = [
            list(chain(*order[start : start + _STREAM_DIALOGUE_COUNT]))
            for start in range(0, len(order), _STREAM_DIALOGUE_COUNT)
        ]
        self._samples = Samples(streams, self.tokenizer, self.schema, options)
        self._dev, self.examples = self.create_samples(self.dev), self._samples.inputs

    def create_samples(self, dialogues: Sequence[Dialogue]) -> Samples:
        return Samples(
            list(map(self.example_encoder.encode_dialogue, dialogues)),
            self.tokenizer,
            self.schema,
            self._options,
        )

    def compute_loss(self, rows: Array) -> Tensor:
        samples = self._samples
        previous, intents = torch.as_tensor(samples.previous[rows]), torch.as_tensor(samples.intents[rows])
        return self.network.compute_loss(
            *self.examples.get_batch(rows), previous, intents, samples.tags.pad_rows(rows, IGNORED)
        )

    def compute_accuracy(self, samples: Samples, *, gold_previous: bool) -> float:
        """Return the paper's micro F1, which equals accuracy with one label for each turn."""
        is_correct = self._compute_logits(samples, gold_previous).argmax(1) == samples.intents
        return compute_percentage(int(is_correct.sum()), len(is_correct))

    def compute_dev_score(self) -> float:
        return self.compute_accuracy(self._dev, gold_previous=False)

    def calibrate_schema(self) -> None:
        """Fit the temperature on the dev turns. The paper reports no confidence."""
        if not len(targets := self._dev.intents):
            return
        scores = self._compute_logits(self._dev, gold_previous=False)

        def compute_cost(temperature: float) -> float:
            is_correct = compute_probabilities(scores, temperature, 0.0)[np.arange(len(targets)), targets]
            return float(np.log(temperature) ** 2 - np.log(is_correct + 1e-3).sum())

        temperature = round(min(np.geomspace(0.2, 5, 29).tolist(), key=compute_cost), 3)
        self.schema = self.schema.replace_task("intent", temperature=temperature)

    def export_network(self, model_directory: Path) -> None:
        def score_turn(ids: Tensor, previous: Tensor) -> dict[str, Tensor]:
            scores, tags = self.network(ids[None], torch.ones_like(ids).sum()[None])
            outputs = {"intents": self._apply_context(scores, previous[None])[0]}
            if tags is not None:
                probabilities = tags[0].softmax(1)
                begin, inside = probabilities[:, 1::2], probabilities[:, 2::2]
                outputs["tags"] = torch.stack([probabilities[:, 0], begin.sum(1), inside.sum(1)], 1)
                outputs["types"] = functional.normalize(begin + inside, p=1)
            return outputs

        ids, previous = torch.ones(5).long(), torch.tensor(0)
        spec = GraphSpec("turns.onnx", score_turn, {"ids": (ids, 0), "previous": (previous,)})
        write_graph(spec, self.network, model_directory)

    def _load_word_vectors(self, encoder: str | None, texts: list[str]) -> Tensor:
        if path := self._options.vectors:
            self.encoder_name, (self.tokenizer, table) = Path(path).name, read_glove(path, texts)
            vectors = torch.as_tensor(table)
        else:
            self.encoder_name, self.tokenizer, backbone = load_encoder(
                encoder or select_default_encoder(self.sample_texts)
            )
            vectors = backbone.encoder.words.get_parameter("weight").detach()
        self.sources = [self.encoder_name, hashlib.sha256(vectors.cpu().numpy().tobytes()).hexdigest()]
        return vectors * (_VECTOR_DEVIATION / vectors.std().clamp(min=1e-6))

    def _apply_context(self, scores: Tensor, previous: Tensor) -> Tensor:
        """Apply the intent cell, and add a column for out of scope if the data has no such turn."""
        missing = len(self.schema.tasks["intent"].intents) + 1 - self._class_count
        return functional.pad(self.network.apply_intent_cell(scores, previous), (0, missing), value=-1e4)

    def _compute_logits(self, samples: Samples, gold_previous: bool) -> Array:
        sentence_logits = torch.zeros(len(samples.inputs), self._class_count)
        for rows in samples.inputs.iterate_by_length(64):
            sentence_logits[torch.as_tensor(rows)] = self.network(*samples.inputs.get_batch(rows))[0]
        if not len(sentence_logits):
            return np.zeros((0, 1))
        previous = samples.previous.copy()
        if not gold_previous:
            # The answer to every possible previous intent at once, so that following the chain is a look-up.
            predictions = [
                self._apply_context(sentence_logits, torch.full([len(sentence_logits)], previous_intent))
                .argmax(1)
                .tolist()
                for previous_intent in [*range(self._class_count), NO_INTENT]
            ]
            for row in np.flatnonzero(previous != NO_INTENT):
                previous[row] = predictions[previous[row - 1]][row - 1]
        return self._apply_context(sentence_logits, torch.as_tensor(previous)).cpu().numpy()


def _keep_intents(dialogues: Sequence[Dialogue], options: MensioOptions) -> list[Dialogue]:
    """Keep the labels that the system predicts: intents and, except for a CRF, those turns' slots."""
    return [
        replace(
            dialogue,
            turns=[
                replace(
                    turn,
                    slots=None if options.crf or turn.intent is UNSET else turn.slots,
                    state=None,
                    findings=None,
                )
                for turn in dialogue.turns
            ],
        )
        for dialogue in dialogues
    ]
