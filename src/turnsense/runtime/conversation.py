"""A live conversation, tagged one turn at a time."""

from msgspec.structs import replace

from turnsense.backend.text_encoder import TextEncoder
from turnsense.dialogue import Dialogue, Scalar, Turn
from turnsense.errors import InputError
from turnsense.runtime.memory import Memory, encode_memory
from turnsense.runtime.pipeline import Pipeline
from turnsense.text.transcript import Utterance, link_fragment


class Conversation:
    """Created by a model's `conversation()` or `resume()`. Use each from one thread at a time."""

    def __init__(self, encoder: TextEncoder, pipeline: Pipeline, memory: Memory) -> None:
        self._encoder = encoder
        self._pipeline = pipeline
        self._memory = memory

    def add(self, speaker: str | None, text: str) -> Turn:
        """Tag the next turn. The cost does not grow with the conversation."""
        if not isinstance(text, str) or not isinstance(speaker, str | None):
            raise InputError("Expected add(speaker, text) with two strings; the speaker may be None.")
        turn = Turn(text, speaker)
        utterance = replace(self._memory.utterance)  # a text that the encoder refuses must leave no trace
        fragments = [link_fragment(utterance, speaker, text)]
        rows = self._pipeline.select_encoded_rows(self._memory, [turn])
        encoded = dict(enumerate(self._encoder.encode(fragments))) if rows else {}
        self._memory.utterance = utterance
        self._pipeline.annotate_turns(self._memory, [turn], fragments, encoded)
        return turn

    @property
    def state(self) -> dict[str, Scalar]:
        """The value of each slot, as of the user's last turn."""
        state_memory = self._memory.tasks.get("state")
        return state_memory.get_values() if state_memory else {}

    def get_result(self) -> Dialogue:
        """Return a dialogue without turns that has the dialogue-level labels so far."""
        dialogue = Dialogue([])
        self._pipeline.annotate_dialogue(dialogue, self._memory)
        return dialogue

    def reset(self) -> None:
        """Clear the state and the context. Speakers keep their roles, and turn indices continue."""
        tasks = {name: memory_type() for name, memory_type in self._pipeline.memory_types.items()}
        self._memory = replace(self._memory, context=None, utterance=Utterance(), tasks=tasks)

    def save(self) -> str:
        """Return JSON for the same model's `resume()`. It contains text of the transcript."""
        return encode_memory(self._memory)
