"""A trained model, opened from its directory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import replace

from turnsense.backend.embedding import embed_items
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.dialogue import Dialogue, ModelSettings, require_dialogues
from turnsense.entities import ReferenceTimes, parse_reference_time
from turnsense.errors import InputError, ModelError
from turnsense.registry import get_recipe
from turnsense.runtime.batches import tag_batches
from turnsense.runtime.conversation import Conversation
from turnsense.runtime.memory import Memory, decode_memory
from turnsense.runtime.pipeline import Pipeline, TurnGraph, create_decoders
from turnsense.runtime.schema_reader import read_schema
from turnsense.storage.model_directory import read_card, verify_files


class Model:
    """Tags dialogues and live conversations. Threads may share one.

    The fields of `settings` that are not None override those that the model stores.
    """

    def __init__(
        self, model_directory: str | os.PathLike[str], settings: ModelSettings | None = None
    ) -> None:
        self.path, self.settings = Path(model_directory), settings
        self.card = read_card(self.path)
        verify_files(self.path, self.card)
        schema = read_schema(self.path, self.card)
        self.schema = replace(schema, settings=schema.settings.merge(settings))
        self.has_embeddings = self.card.recipe is None
        has_entities = bool(self.schema.settings.entity_types)
        self._reference_times = ReferenceTimes([*schema.value_types.values(), *["date"] * has_entities])
        self.pipeline = self._create_pipeline()
        self._encoder = TextEncoder(self.path, is_lazy=not self.pipeline.uses_network)

    @property
    def uses_threads(self) -> bool:
        """Whether the encoder, which `tag` runs on all cores, is most of the cost of tagging."""
        return self.pipeline.uses_network and not self._encoder.is_small

    @property
    def encoder(self) -> TextEncoder:
        if not self.has_embeddings:
            raise ModelError(
                f"{self.path} is a {self.card.recipe} model, which tags but gives no vectors for turns. "
                "Use a model that was trained without a recipe."
            )
        return self._encoder

    def tag(
        self,
        dialogues: Iterable[Dialogue] | Dialogue,
        *,
        speakers: Mapping[str, str] | None = None,
        now: datetime | date | str | None = None,
        embeddings: dict[str, Array] | None = None,
    ) -> Iterator[Dialogue]:
        """Yield a copy of each dialogue, in order, with predictions in place of any labels.

        `speakers` maps names to the model's roles. Relative dates count from `now`, or else from the
        `date` in a dialogue's `meta`. `embeddings` receives the context-free vectors of the texts.
        """
        reference_time = parse_reference_time(now)
        self._create_memory(speakers, None)  # refuses a wrong mapping before any input is read
        return tag_batches(
            [dialogues] if isinstance(dialogues, Dialogue) else require_dialogues(dialogues),
            self._encoder if embeddings is None else self.encoder,
            self.pipeline,
            lambda dialogue: self._create_memory(
                speakers, reference_time or self._reference_times.get_reference_time(dialogue)
            ),
            embeddings,
        )

    def embed(self, items: Iterable[str | Dialogue] | str | Dialogue, *, context: bool = True) -> Array:
        """Return unit vectors [rows, hidden_size]: one for each text, and for each turn of each dialogue.

        With `context`, the vector of a short reply includes the question that it answers.
        """
        return embed_items(self.encoder, items, context=context)

    def conversation(
        self,
        speakers: Mapping[str, str] | None = None,
        now: datetime | date | str | None = None,
        *,
        first_turn_index: int = 0,
    ) -> Conversation:
        """Start a live conversation. `speakers` and `now` are as for `tag`."""
        memory = self._create_memory(speakers, parse_reference_time(now))
        memory.turn_count = first_turn_index
        return self._create_conversation(memory)

    def resume(self, saved: str | bytes) -> Conversation:
        """Continue a conversation from the result of its `save()`."""
        return self._create_conversation(
            decode_memory(saved, self.card.fingerprint, self.pipeline.memory_types)
        )

    def _create_pipeline(self) -> Pipeline:
        if self.card.recipe is None:
            decoders = create_decoders(self.schema, self.path)
            uses_network = any(decoder.uses_network for decoder in decoders.values())
            return Pipeline(self.schema, self.path, TurnGraph(self.path) if uses_network else None, decoders)
        try:
            return get_recipe(self.card.recipe).create_pipeline(self.schema, self.path, self.card.variant)
        except InputError:
            raise ModelError(
                f"{self.path} is a variant of {self.card.recipe} that this release does not know. "
                "Upgrade turnsense."
            ) from None

    def _create_conversation(self, memory: Memory) -> Conversation:
        if not self.pipeline.is_causal:
            raise ModelError(
                f"{self.path} reads the turns after the one that it labels, so it cannot follow a live "
                "conversation. Tag whole conversations, or train it with --window 1."
            )
        return Conversation(self._encoder, self.pipeline, memory)

    def _create_memory(self, speakers: Mapping[str, str] | None, now: datetime | None) -> Memory:
        return Memory(
            fingerprint=self.card.fingerprint,
            speakers=self.pipeline.role_assigner.create_memory(speakers),
            now=now,
            tasks={name: memory_type() for name, memory_type in self.pipeline.memory_types.items()},
        )
