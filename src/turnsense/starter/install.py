"""Assemble the starter's model directory with numpy alone.

The template is the exported model with its int8 weight matrices zeroed. Each matrix is recomputed from the
pretrained encoder, a low-rank update and the stored quantisation factors, and written at its byte offset.
"""

import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from turnsense.backend.graph import Array
from turnsense.card import Card
from turnsense.errors import ModelError
from turnsense.findings.vocabulary import symptoms
from turnsense.runtime.schema_reader import describe_schema
from turnsense.schema import Role, Schema
from turnsense.starter import ADAPTER_FILE, DATA_DIRECTORY, TEMPLATE_PATH
from turnsense.storage.atomic import write_directory_atomically
from turnsense.storage.locks import lock_output
from turnsense.storage.model_directory import CARD_FILE, SCHEMA_FILE, write_card
from turnsense.tasks.findings.schema import CrossEncoderSettings, FindingsSchema
from turnsense.training.hub import ENGLISH, fetch_encoder_file

MANIFEST_FILE = "manifest.json"
FACTORS_FILE = "factors.safetensors"
# Calibrated on held-out consultations. Training omits most turns without findings, which inflates the odds.
_ODDS_SCALE = 0.45
_SETTINGS = CrossEncoderSettings(threshold=0.4, min_gate_certainty=0.96, temperature=1.6)


class MatrixRecipe(msgspec.Struct):
    """How to recompute one int8 matrix. Its row and column factors are stored under `name`."""

    name: str
    offsets: dict[str, int]  # graph file -> byte offset
    encoder: str
    tensor_names: list[str]  # the pretrained tensors to concatenate
    update_name: str | None  # the prefix of its low-rank update in the adapter
    is_transposed: bool


class Manifest(msgspec.Struct):
    matrices: list[MatrixRecipe]
    roles: list[Role]
    data: dict[str, int]  # as on the card
    training: dict[str, str | int | float]
    dev_scores: dict[str, float]


def install_starter(model_directory: Path) -> None:
    """Write the starter to `model_directory`, unless it is already there."""
    if (model_directory / CARD_FILE).is_file():
        return
    with lock_output(model_directory, blocking=True):
        if not (model_directory / CARD_FILE).is_file():  # another process may have written it meanwhile
            with write_directory_atomically(model_directory) as temporary_directory:
                _write_model(temporary_directory)


def _write_model(output_directory: Path) -> None:
    with zipfile.ZipFile(TEMPLATE_PATH) as template:
        manifest = msgspec.json.decode(template.read(MANIFEST_FILE), type=Manifest)
        factors = safetensors.numpy.load(template.read(FACTORS_FILE))
        template.extractall(output_directory, set(template.namelist()) - {MANIFEST_FILE, FACTORS_FILE})
    shutil.copyfile(DATA_DIRECTORY / ADAPTER_FILE, output_directory / ADAPTER_FILE)
    _write_matrices(manifest.matrices, factors, output_directory)
    findings = FindingsSchema(symptoms(), _ODDS_SCALE, cross_encoder=_SETTINGS)
    schema = Schema(roles=manifest.roles, contextual=False, tasks={"findings": findings})
    (output_directory / SCHEMA_FILE).write_bytes(msgspec.json.encode(schema))
    card = Card(
        encoder=ENGLISH,
        data=manifest.data,
        training=manifest.training,
        dev_scores=manifest.dev_scores,
        **describe_schema(schema),
    )
    write_card(card, output_directory, [ADAPTER_FILE])


def _write_matrices(recipes: list[MatrixRecipe], factors: dict[str, Array], output_directory: Path) -> None:
    adapter = safetensors.numpy.load_file(output_directory / ADAPTER_FILE)
    for encoder in dict.fromkeys(recipe.encoder for recipe in recipes):
        path = fetch_encoder_file(encoder, "model.safetensors")
        with ExitStack() as stack:
            try:
                pretrained = stack.enter_context(safe_open(path, "numpy"))
            except (OSError, SafetensorError) as error:
                raise ModelError(f"{path} is damaged ({error}). Delete it to download it again.") from None
            for recipe in (recipe for recipe in recipes if recipe.encoder == encoder):
                matrix = np.concatenate([pretrained.get_tensor(name) for name in recipe.tensor_names])
                content = quantise_matrix(matrix, recipe, adapter, factors).tobytes()
                for file_name, offset in recipe.offsets.items():
                    with (output_directory / file_name).open("r+b") as file:
                        file.seek(offset)
                        file.write(content)


def quantise_matrix(
    matrix: Array, recipe: MatrixRecipe, adapter: dict[str, Array], factors: dict[str, Array]
) -> Array:
    # float64 makes the rounding, and so the model's fingerprint, independent of the BLAS library.
    matrix = matrix.astype(np.float64)
    if recipe.update_name:
        up, down = (adapter[f"{recipe.update_name}.{part}"].astype(np.float64) for part in ("up", "down"))
        matrix += up @ down
    if recipe.is_transposed:
        matrix = matrix.T
    matrix *= factors[f"{recipe.name}.rows"][:, None]
    matrix *= factors[f"{recipe.name}.columns"]
    return matrix.round().clip(-127, 127).astype(np.int8)
