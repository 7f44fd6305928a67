"""The `symptoms` starter: trained weights that ship with the package, applied to a downloaded encoder."""

from importlib.resources import files
from pathlib import Path

CROSS_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ADAPTER_FILE = "cross_encoder.safetensors"  # the trained tensors; also a training file of a model directory
DATA_DIRECTORY = Path(str(files(__name__) / "data"))
TEMPLATE_PATH = DATA_DIRECTORY / "template.zip"
