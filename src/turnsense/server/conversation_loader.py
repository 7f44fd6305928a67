"""Restore a live conversation from its serialised memory, or by replaying its turns after a model change."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

from msgspec import Struct, field
from msgspec.structs import replace

from turnsense.runtime.conversation import Conversation
from turnsense.runtime.model import Model
from turnsense.server.errors import ApiError
from turnsense.server.limits import MAX_TURN_LENGTH
from turnsense.server.schemas import Name, TurnRequest, TurnResponse
from turnsense.tasks.classification.fields import get_card_fields
from turnsense.tasks.state.memory import EXPIRY_TURN_COUNT

REPLAY_TURN_COUNT = EXPIRY_TURN_COUNT  # older turns do not affect the state
# Increment when the memory layout or the HMAC key changes. Earlier snapshots are then replayed.
_SNAPSHOT_VERSION = 2


class RawTurn(Struct, array_like=True):
    speaker: Name | None
    text: str


class ConversationSnapshot(Struct):
    """A conversation's settings and memory. `memory` is valid only for the loader with `fingerprint`."""

    speakers: dict[str, str] | None
    now: str | None
    turn_count: int = field(name="turns", default=0)
    fingerprint: str | None = None
    memory: str = ""
    session_deadline: float | None = None  # Unix time at which the sender's Rasa session expires


def check_text_length(text: str) -> None:
    if len(text) > MAX_TURN_LENGTH:
        raise ApiError(
            413, f"`text` has {len(text):,} characters; the limit is {MAX_TURN_LENGTH:,}. Split it."
        )


def check_settings_unchanged(snapshot: ConversationSnapshot, request: TurnRequest) -> None:
    if request.speakers not in (None, snapshot.speakers) or request.now not in (None, snapshot.now):
        raise ApiError(409, "`speakers` or `now` differs from the first turn's. Omit them in later turns.")


class ConversationLoader:
    """Converts between snapshots and conversations of `model`. `is_busy` returns whether requests wait."""

    def __init__(self, model: Model, is_busy: Callable[[], bool]) -> None:
        self.model = model
        self.fingerprint = f"{model.card.fingerprint} {version('turnsense')} {_SNAPSHOT_VERSION}"
        self._has_dialogue_labels = bool(get_card_fields(model.card, "dialogue"))
        if model.has_embeddings:
            model.encoder.is_busy = is_busy

    def has_same_model(self, snapshot: ConversationSnapshot) -> bool:
        """Return whether `snapshot` comes from `model`, in this release or another."""
        return (snapshot.fingerprint or "").partition(" ")[0] == self.model.card.fingerprint

    def load_conversation(
        self, snapshot: ConversationSnapshot, get_recent_turns: Callable[[], Sequence[RawTurn]] = list
    ) -> Conversation:
        """Restore `snapshot`. `get_recent_turns` returns its last turns, at most `REPLAY_TURN_COUNT`."""
        if snapshot.fingerprint == self.fingerprint:
            return self.model.resume(snapshot.memory)
        speakers, turns = snapshot.speakers or {}, get_recent_turns()
        if snapshot.turn_count:  # the new model may have other roles
            roles = {role.casefold() for role in self.model.card.speakers}
            speakers = {name: role for name, role in speakers.items() if role.casefold() in roles}
        conversation = self.model.conversation(
            speakers, snapshot.now, first_turn_index=snapshot.turn_count - len(turns)
        )
        for turn in turns:
            conversation.add(turn.speaker, turn.text)
        return conversation

    def tag_turn(self, conversation: Conversation, turn_index: int, request: TurnRequest) -> TurnResponse:
        response = TurnResponse(turn_index, conversation.add(request.speaker, request.text))
        if self._has_dialogue_labels:
            result = conversation.get_result()
            response.labels, response.label_details = result.labels, result.label_details
        return response

    def create_next_snapshot(
        self, snapshot: ConversationSnapshot, conversation: Conversation
    ) -> ConversationSnapshot:
        """Return the snapshot of `conversation`, which has one turn more than `snapshot`."""
        return replace(
            snapshot,
            turn_count=snapshot.turn_count + 1,
            fingerprint=self.fingerprint,
            memory=conversation.save(),
        )
