"""What a recipe's training run needs from a paper's system."""

from abc import ABC, abstractmethod
from pathlib import Path

from tokenizers import Tokenizer
from torch import Tensor, nn

from turnsense.backend.graph import Array
from turnsense.config import TrainingConfig
from turnsense.recipes.options import KannanOptions, MensioOptions
from turnsense.recipes.sequences import RaggedArray
from turnsense.training.dataset import TrainingDataset
from turnsense.training.inputs import TrainingInputs
from turnsense.training.progress import ProgressReporter
from turnsense.training.trainer import Trainer


class System(nn.Module, ABC):
    """Holds the labelled examples, and computes the loss on a batch of their rows."""

    tokenizer: Tokenizer
    network: nn.Module
    examples: RaggedArray  # the token ids of each example
    encoder_name: str
    batch_size: int
    learning_rate: float

    def __init__(
        self, inputs: TrainingInputs, config: TrainingConfig, options: MensioOptions | KannanOptions
    ) -> None:
        """`inputs` has only the labels that this system learns."""
        super().__init__()
        dataset = TrainingDataset(inputs, config.seed)
        self.inputs, self.config, self.options = inputs, config, options
        self.schema, self.example_encoder = dataset.schema, dataset.example_encoder
        self.segments, self.dev = dataset.training_segments, dataset.validation_dialogues
        self.sample_texts, self.sizes = dataset.sample_texts, dataset.sizes
        self.training_record: dict[str, str | int | float] = {}  # for the card
        self.sources: list[str] = []  # digests of what it starts from, besides `inputs`

    @property
    def rate_factor(self) -> float:
        """The multiple of the default head learning rate that gives `learning_rate`."""
        return self.learning_rate / TrainingConfig().optimiser.head_learning_rate

    def run_pretraining(self, trainer: Trainer, progress: ProgressReporter) -> None:
        """Run any phase that precedes supervised training."""

    @abstractmethod
    def compute_loss(self, rows: Array) -> Tensor: ...

    @abstractmethod
    def compute_dev_score(self) -> float:
        """Return the score that selects the best epoch, or 0 without dev dialogues."""

    def calibrate_schema(self) -> None:
        """Update `schema` after the best epoch is restored."""

    @abstractmethod
    def export_network(self, model_directory: Path) -> None:
        """Write turns.onnx."""
