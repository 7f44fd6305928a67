"""The state that all routes share: the active model, the conversations, the index and the queues."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from starlette.requests import HTTPConnection

from turnsense.cpu import get_cpu_count
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import ModelError
from turnsense.runtime.model import Model
from turnsense.server.access import AccessControl
from turnsense.server.conversation_loader import ConversationLoader, ConversationSnapshot
from turnsense.server.conversation_store import ConversationStore
from turnsense.server.conversation_token import derive_hmac_key, tag_stateless_turn
from turnsense.server.errors import ApiError, convert_to_api_error
from turnsense.server.limits import BULK_QUEUE_SIZE, Limits
from turnsense.server.metrics import Metrics
from turnsense.server.schemas import (
    StatelessTurnRequest,
    StatelessTurnResponse,
    StoredTurnRequest,
    TurnRequest,
    TurnResponse,
)
from turnsense.server.stored_conversations import StoredConversations
from turnsense.server.work_queue import WorkQueue
from turnsense.storage.paths import PathLike

if TYPE_CHECKING:
    from turnsense.explore.index import Index

_EXPIRY_INTERVAL_SECONDS = 60


class _ActiveModel(NamedTuple):
    loader: ConversationLoader
    hmac_key: bytes


class Service:
    def __init__(
        self,
        model: Model | None,
        access: AccessControl,
        store_path: PathLike | None,
        index: "Index | None",
        limits: Limits,
    ) -> None:
        self.access, self.index, self.limits = access, index, limits
        self._active_model = self._prepare_model(model) if model else None
        self._store = ConversationStore(store_path, limits.idle_seconds)
        # Separate queues, so that a long transcript never delays a live turn. Over a third of a turn's time
        # holds the GIL, so more than four threads would only contend for it.
        self.live_queue = WorkQueue(min(get_cpu_count(), 3) + 1, limits.queue)
        self.bulk_queue = WorkQueue(1, min(BULK_QUEUE_SIZE, limits.queue))
        self.conversations = StoredConversations(self._store, self.live_queue, limits)
        self.metrics = Metrics(self._count_pending_requests, self._store.count_conversations)

    @property
    def model(self) -> Model | None:
        return self._active_model.loader.model if self._active_model else None

    def require_model(self) -> Model:
        return self._require_active_model().loader.model

    def require_index(self) -> "Index":
        if self.index is None:
            raise ApiError(
                409, "No index is loaded. Create one with `turnsense index`, and pass it as --index."
            )
        return self.index

    def set_model(self, model: Model) -> None:
        """Replace the model, from any thread. Requests in progress finish with the previous one."""
        self._active_model = self._prepare_model(model)
        self.metrics.reloads.inc()

    def reload_model(self) -> None:
        """Load the model's directory again. Raise `ModelError` and keep the active model if it is damaged."""
        active_model = self.require_model()
        model = Model(active_model.path, active_model.settings)
        try:  # a format-1 model has no digests, so mismatched files may fail only during inference
            list(model.tag(Dialogue([Turn("Hello, 42", role) for role in [*model.card.speakers, None]])))
        except Exception as error:
            raise ModelError(
                f"{model.path} fails to tag a test dialogue ({type(error).__name__}). Copy or train it again."
            ) from None
        self.set_model(model)

    async def add_turn(
        self, conversation_id: str, request: StoredTurnRequest, session_seconds: float = 0
    ) -> TurnResponse:
        loader = self._require_active_model().loader
        response = await self.conversations.add_turn(loader, conversation_id, request, session_seconds)
        self.metrics.turns.inc()
        return response

    async def read_dialogue(self, conversation_id: str) -> Dialogue:
        loader = self._active_model.loader if self._active_model else None
        return await self.conversations.read_dialogue(loader, conversation_id)

    async def add_stateless_turn(self, request: StatelessTurnRequest) -> StatelessTurnResponse:
        loader, hmac_key = self._require_active_model()
        with self.live_queue.reserve_slot():
            response = await self.live_queue.run(tag_stateless_turn, loader, hmac_key, request)
        self.metrics.turns.inc()
        return response

    async def tag_without_context(self, request: TurnRequest) -> Turn:
        conversation = self._require_active_model().loader.load_conversation(ConversationSnapshot(None, None))
        with self.live_queue.reserve_slot():
            turn = await self.live_queue.run(conversation.add, request.speaker, request.text)
        self.metrics.turns.inc()
        return turn

    async def run_expiry_loop(self) -> None:
        while True:
            try:
                await self.bulk_queue.run(self._store.delete_expired)
            except Exception as error:
                convert_to_api_error(error)  # logs it; a transient error such as a full disk is retried
            await asyncio.sleep(min(_EXPIRY_INTERVAL_SECONDS, self.limits.idle_seconds))

    def close(self) -> None:
        self.live_queue.close()
        self.bulk_queue.close()
        self._store.close()

    def _count_pending_requests(self) -> int:
        return self.live_queue.pending_count + self.bulk_queue.pending_count

    def _prepare_model(self, model: Model) -> _ActiveModel:
        loader = ConversationLoader(model, lambda: self._count_pending_requests() > 1)
        return _ActiveModel(loader, derive_hmac_key(model.path))

    def _require_active_model(self) -> _ActiveModel:
        if self._active_model is None:
            raise ApiError(409, "No model is loaded. Train one first.")
        return self._active_model


def get_service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service
