"""Training and export of the findings head."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from turnsense.concepts import Concept
from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.graph_export import GraphSpec
from turnsense.nn.packed_batch import embed_centroids
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.findings.augmentation import swap_concepts, swap_homophones
from turnsense.tasks.findings.decoder import build_concept_matcher
from turnsense.tasks.findings.head import FindingHead
from turnsense.tasks.findings.loss import compute_finding_loss
from turnsense.tasks.module import Batch, CalibrationInputs, ModuleInputs, TaskModule
from turnsense.text.homophones import HomophoneIndex

_CONCEPT_SWAP_PROBABILITY = 0.25
_HOMOPHONE_PROBABILITY = 0.15  # a status depends on one short word, such as "no", which recognisers mishear
_SYNTHETIC_ODDS_SCALE = 0.6  # real talk has more distractors than templates, which train overconfidence


class FindingsModule(TaskModule):
    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._concepts: list[Concept] = inputs.schema.tasks["findings"].concepts
        self._matcher = build_concept_matcher(self._concepts)
        self._homophones = HomophoneIndex(inputs.tokenizer.get_vocab())
        self.head = FindingHead([concept.name.casefold() for concept in self._concepts], inputs.hidden_size)

    def initialise_weights(self) -> None:
        groups = [(concept.name, concept.name, *concept.synonyms) for concept in self._concepts]
        self.head.queries.copy_(embed_centroids(self.inputs.backbone.encoder, self.inputs.tokenizer, groups))

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"finding_tokens": self.head.project_tokens(features.token_vectors)}

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        return compute_finding_loss(self.head, self._matcher, batch, random)

    def augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        segment = swap_concepts(segment, self._concepts, _CONCEPT_SWAP_PROBABILITY, random)
        if random.random() < _HOMOPHONE_PROBABILITY:
            return [swap_homophones(example, self._homophones, random) for example in segment]
        return segment

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        return schema.replace_task("findings", match_threshold=self.head.compute_match_threshold())

    def calibrate_schema(self, schema: Schema, inputs: CalibrationInputs) -> Schema:
        if self.inputs.is_partial:
            return schema
        return schema.replace_task(
            "findings", odds_scale=round(_SYNTHETIC_ODDS_SCALE**inputs.synthetic_fraction, 3)
        )

    def get_extra_graphs(self, outputs: dict[str, Tensor]) -> list[GraphSpec]:
        def score_window(*inputs: Tensor) -> dict[str, Tensor]:
            window = self.head(*(part[None] for part in inputs))
            return {"odds": window.odds[0], "naming": window.mention_logits[0]}

        vectors = outputs["finding_tokens"]
        inputs = {
            "vectors": (vectors, 0),
            "marks": (torch.zeros(len(vectors), 3).long(), 0),
            "ago": (torch.zeros(len(vectors)).long(), 0),
            "others": (torch.zeros(len(vectors)).long(), 0),
            "context": (torch.zeros(CONTEXT_SIZE),),
            "history": (torch.zeros(len(self._concepts)),),
        }
        return [GraphSpec("findings.onnx", score_window, inputs)]
