"""Classify the role of a speaker with an unknown name. Both papers take the roles as given."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from turnsense.nn.graph_export import GraphSpec, write_graph
from turnsense.tasks.examples import DialogueSegment
from turnsense.text.tokens import tokenise_texts

_SMOOTHING = 2.0  # occurrences of each word, spread evenly over all text


def write_speaker_graphs(
    tokenizer: Tokenizer, dialogues: Sequence[DialogueSegment], role_count: int, model_directory: Path
) -> None:
    """Naive Bayes. In a recipe's encoder.onnx, a token's vector is its evidence for each role."""
    counts = np.zeros((tokenizer.get_vocab_size(), role_count), np.float32)
    turns = [turn for dialogue in dialogues for turn in dialogue if turn.role < role_count]
    for turn, tokens in zip(turns, tokenise_texts(tokenizer, [turn.text for turn in turns]), strict=True):
        counts[tokens.ids[1:-1], turn.role] += 1
    role_priors = (counts.sum(0) + 1) / (counts.sum() + role_count)
    evidence = nn.Embedding.from_pretrained(
        torch.as_tensor(np.log(counts / role_priors + _SMOOTHING)).float()
    )
    ids = torch.ones(2, 5).long()
    spec = GraphSpec("encoder.onnx", lambda ids: {"vectors": evidence(ids)}, {"ids": (ids, 0, 1)})
    write_graph(spec, evidence, model_directory)

    def classify_role(vectors: Tensor) -> dict[str, Tensor]:
        return {"roles": (vectors.sum(0) / 2).log_softmax(0)}  # halved, as words are not independent

    if role_count > 1:
        write_graph(
            GraphSpec("speaker.onnx", classify_role, {"vectors": (torch.ones(5, role_count), 0)}),
            evidence,
            model_directory,
        )
