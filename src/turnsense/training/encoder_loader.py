"""Load and save the encoder that training starts from."""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer
from torch import Tensor, cat

from turnsense.backend.text_encoder import load_tokenizer
from turnsense.errors import InputError, ModelError
from turnsense.nn.backbone import Backbone
from turnsense.nn.encoder import Encoder, EncoderConfig
from turnsense.storage.model_directory import read_json
from turnsense.text.tokens import WINDOW_TOKEN_COUNT, tokenise_prefix
from turnsense.training.hub import ENGLISH, fetch_encoder_file

_RECORD_FILE = "encoder.json"  # marks a directory that `pretrain` wrote
_FORMAT = 1
TRAINABLE_LAYER_COUNT = 6  # all of the default English encoder, and half of a base-size one

_BERT = (
    "encoder.layer.{}.",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    (
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ),
)
_LAYER_NAMES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": (
        "transformer.layer.{}.",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        ("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
    "mpnet": (
        "encoder.layer.{}.",
        ("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        ("attention.attn.o", "attention.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
    ),
}
_LAYER_KEYS = ("mix", "mixed_norm", "expand", "contract", "final_norm")


class PretrainedEncoder(NamedTuple):
    name: str
    tokenizer: Tokenizer
    backbone: Backbone

    def compute_digest(self) -> str:
        """Return a digest of the tokenizer and the weights, which a directory's name does not determine."""
        digest = hashlib.sha256(self.tokenizer.to_str().encode())
        for tensor in self.backbone.state_dict().values():
            digest.update(tensor.cpu().contiguous().numpy())
        return digest.hexdigest()


class _EncoderRecord(msgspec.Struct):
    format: int
    config: EncoderConfig
    started_from: str
    training: dict[str, str | int | float]


def load_encoder(name: str) -> PretrainedEncoder:
    """Load a Hugging Face model by `name` or from a directory, or a directory that `pretrain` wrote."""
    try:
        if (Path(name) / _RECORD_FILE).is_file():
            record = msgspec.json.decode((Path(name) / _RECORD_FILE).read_bytes(), type=_EncoderRecord)
            if record.format != _FORMAT:
                raise ModelError(f"{name} has format {record.format}. Upgrade turnsense to use it.")
            backbone = Backbone(Encoder(record.config))
            backbone.load_state_dict(load_file(Path(name) / "weights.safetensors"))
        else:
            backbone = Backbone(
                _convert_encoder(
                    name, msgspec.json.decode(fetch_encoder_file(name, "config.json").read_bytes())
                )
            )
        backbone.encoder.freeze_lower_layers(TRAINABLE_LAYER_COUNT)
        return PretrainedEncoder(
            Path(name).resolve().name if Path(name).is_dir() else name, _fetch_tokenizer(name), backbone
        )
    except (KeyError, OSError, RuntimeError, SafetensorError, msgspec.DecodeError) as error:
        raise ModelError(
            f"The encoder {name} is damaged or has other weights than expected: {error}"
        ) from None


def save_encoder(
    pretrained: PretrainedEncoder, output_directory: Path, training: dict[str, str | int | float]
) -> None:
    record = _EncoderRecord(_FORMAT, pretrained.backbone.encoder.config, pretrained.name, training)
    (output_directory / _RECORD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
    (output_directory / "weights.safetensors").write_bytes(save(pretrained.backbone.state_dict()))
    pretrained.tokenizer.save(str(output_directory / "tokenizer.json"))


def list_encoder_files(directory: Path) -> list[str]:
    """Return the names of the files that a new encoder may replace. Refuse a directory with no encoder."""
    try:
        read_json(directory / _RECORD_FILE, _EncoderRecord)
    except ModelError:
        raise InputError(
            f"{directory} holds other files, and no {_RECORD_FILE} that `pretrain` wrote. "
            "Set --out to a new or empty directory."
        ) from None
    return [_RECORD_FILE, "weights.safetensors", "tokenizer.json"]


def _build_word_piece_tokenizer(name: str) -> Tokenizer:
    """Build the tokenizer of a BERT encoder that was published with vocab.txt alone."""
    vocabulary_path = str(fetch_encoder_file(name, "vocab.txt"))
    tokens = Path(vocabulary_path).read_text("utf-8").split("\n")
    is_cased = any(token.isalpha() and token.istitle() and token.isascii() for token in tokens)
    tokenizer = Tokenizer.from_str(BertWordPieceTokenizer(vocabulary_path, lowercase=not is_cased).to_str())
    tokenizer.encode_special_tokens = True
    return tokenizer


def _fetch_tokenizer(name: str) -> Tokenizer:
    try:
        path = fetch_encoder_file(name, "tokenizer.json")
    except ModelError as error:
        try:
            tokenizer = _build_word_piece_tokenizer(name)
        except ModelError:
            raise error from None
    else:
        tokenizer = load_tokenizer(path)
    if isinstance(tokenizer.model, models.WordPiece) and not (Path(name) / _RECORD_FILE).is_file():
        # Otherwise an emoji makes one unknown token of the word that it touches.
        symbols = pre_tokenizers.Split(Regex(r"\p{S}"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([tokenizer.pre_tokenizer, symbols])
    return tokenizer


def _convert_encoder(name: str, settings: dict[str, Any]) -> Encoder:
    family = settings.get("model_type", "")
    has_gelu = settings.get("hidden_act", settings.get("activation")) == "gelu"
    if (
        family not in _LAYER_NAMES
        or not has_gelu
        or settings.get("position_embedding_type", "absolute") != "absolute"
    ):
        raise ModelError(
            f"The encoder {name} is not a standard one of: {', '.join(_LAYER_NAMES)}. Try {ENGLISH}."
        )
    weights = {
        re.sub(r"^(\w*bert|roberta|mpnet)\.", "", key)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias"): value
        for key, value in load_file(fetch_encoder_file(name, "model.safetensors")).items()
    }
    prefix, projections, source_keys = _LAYER_NAMES[family]
    position_offset = (
        0 if family in ("bert", "distilbert") else 2
    )  # the others count from after their padding id
    # E5's model card requires "query: " before every text when its vectors are used as features.
    is_e5 = re.search(r"\be5-(small|base|large)", f"{name} {settings.get('_name_or_path')}".lower())
    prompt_ids = tuple(tokenise_prefix(_fetch_tokenizer(name), "query:" if is_e5 else ""))
    position_count = WINDOW_TOKEN_COUNT + len(prompt_ids)
    positions = weights["embeddings.position_embeddings.weight"][
        position_offset : position_offset + position_count
    ]
    state: dict[str, Tensor] = {
        "words.weight": weights["embeddings.word_embeddings.weight"],
        "positions.weight": positions + weights.get("embeddings.token_type_embeddings.weight", [0])[0],
    }
    layer_count = settings.get("num_hidden_layers") or settings["n_layers"]
    for part in ("weight", "bias"):
        state[f"norm.{part}"] = weights[f"embeddings.LayerNorm.{part}"]
        for layer in range(layer_count):
            start = prefix.format(layer)
            state[f"layers.{layer}.project.{part}"] = cat(
                [weights[f"{start}{projection}.{part}"] for projection in projections]
            )
            for key, source_key in zip(_LAYER_KEYS, source_keys, strict=True):
                state[f"layers.{layer}.{key}.{part}"] = weights[f"{start}{source_key}.{part}"]
    if family == "mpnet":
        state["distances.weight"] = weights["encoder.relative_attention_bias.weight"]
    vocabulary_size, hidden_size = state["words.weight"].shape
    head_count, intermediate_size = (
        settings.get("num_attention_heads") or settings["n_heads"],
        len(state["layers.0.expand.bias"]),
    )
    epsilon, buckets = settings.get("layer_norm_eps", 1e-12), len(state.get("distances.weight", ()))
    encoder = Encoder(
        EncoderConfig(
            vocabulary_size,
            hidden_size,
            layer_count,
            head_count,
            intermediate_size,
            epsilon,
            buckets,
            prompt_ids,
        )
    )
    encoder.load_state_dict(state)
    return encoder
