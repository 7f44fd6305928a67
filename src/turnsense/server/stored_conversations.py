"""Server-side conversations: each turn is added exactly once, in order, and stored before the response."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from msgspec.structs import replace

from turnsense.dialogue import Dialogue
from turnsense.server.conversation_loader import (
    REPLAY_TURN_COUNT,
    ConversationLoader,
    ConversationSnapshot,
    RawTurn,
    check_settings_unchanged,
    check_text_length,
)
from turnsense.server.conversation_store import ConversationRow, ConversationStore
from turnsense.server.errors import ApiError
from turnsense.server.limits import MAX_NAME_LENGTH, Limits
from turnsense.server.schemas import StoredTurnRequest, TurnResponse
from turnsense.server.work_queue import WorkQueue

NOT_FOUND_MESSAGE = "There is no conversation with this id. It may have expired."


class TurnLimitError(ApiError):
    """The conversation has `Limits.turns` turns."""


class ConversationLimitError(ApiError):
    """The store has `Limits.conversations` conversations."""


class StoredConversations:
    def __init__(self, store: ConversationStore, queue: WorkQueue, limits: Limits) -> None:
        self._store = store
        self._queue = queue
        self._limits = limits
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def add_turn(
        self,
        loader: ConversationLoader,
        conversation_id: str,
        request: StoredTurnRequest,
        session_seconds: float = 0,
    ) -> TurnResponse:
        """Tag and store a turn.

        A non-zero `session_seconds` renews the conversation's Rasa session for that long. If the session
        had expired, the turn starts a new conversation.
        """
        check_text_length(request.text)
        async with self._lock_conversation(conversation_id):
            return await self._queue.run(self._add_turn, loader, conversation_id, request, session_seconds)

    async def read_dialogue(self, loader: ConversationLoader | None, conversation_id: str) -> Dialogue:
        async with self._lock_conversation(conversation_id):
            return await self._queue.run(self._read_dialogue, loader, conversation_id)

    async def delete_conversation(self, conversation_id: str) -> bool:
        async with self._lock_conversation(conversation_id):
            return await self._queue.run(self._store.delete_conversation, conversation_id)

    @asynccontextmanager
    async def _lock_conversation(self, conversation_id: str) -> AsyncIterator[None]:
        if not 0 < len(conversation_id) <= MAX_NAME_LENGTH:
            raise ApiError(422, f"A conversation id must have 1 to {MAX_NAME_LENGTH} characters.")
        with self._queue.reserve_slot():
            async with self._locks.setdefault(conversation_id, asyncio.Lock()):  # acquired in FIFO order
                yield

    def _read_dialogue(self, loader: ConversationLoader | None, conversation_id: str) -> Dialogue:
        if not (row := self._store.find_conversation(conversation_id)):
            raise ApiError(404, NOT_FOUND_MESSAGE)
        dialogue = Dialogue([])
        # The snapshot of another release is replayed. Another model's results wait for the next turn.
        if loader and loader.has_same_model(row.snapshot):
            conversation = loader.load_conversation(row.snapshot, lambda: self._read_recent_turns(row))
            dialogue = conversation.get_result()
        return replace(dialogue, turns=self._store.read_turns(row.key), id=conversation_id)

    def _add_turn(
        self,
        loader: ConversationLoader,
        conversation_id: str,
        request: StoredTurnRequest,
        session_seconds: float,
    ) -> TurnResponse:
        while True:  # repeats after an expired session, or a concurrent write by another process
            row, now = self._store.find_conversation(conversation_id), time.time()
            session_deadline = now + session_seconds if session_seconds else None
            if row and session_seconds and now > (row.snapshot.session_deadline or now):
                self._store.expire_conversation(row.key)
            elif response := self._try_add_turn(loader, conversation_id, request, row, session_deadline):
                return response

    def _try_add_turn(
        self,
        loader: ConversationLoader,
        conversation_id: str,
        request: StoredTurnRequest,
        row: ConversationRow | None,
        session_deadline: float | None,
    ) -> TurnResponse | None:
        turn_id = None if request.id is None else str(request.id)
        if row and turn_id and (stored_response := self._store.find_turn(row.key, turn_id)):
            if (stored_response.turn.speaker, stored_response.turn.text) != (request.speaker, request.text):
                raise ApiError(409, "Another turn of this conversation has this `id`. Use a unique one.")
            return stored_response
        self._check_limits(row)
        snapshot = row.snapshot if row else ConversationSnapshot(request.speakers, request.now)
        check_settings_unchanged(snapshot, request)

        conversation = loader.load_conversation(snapshot, lambda: self._read_recent_turns(row) if row else [])
        response = loader.tag_turn(conversation, snapshot.turn_count, request)
        next_snapshot = loader.create_next_snapshot(snapshot, conversation)
        next_snapshot.session_deadline = session_deadline or snapshot.session_deadline
        key = row.key if row else None
        return (
            response
            if self._store.insert_turn(conversation_id, key, next_snapshot, turn_id, response)
            else None
        )

    def _read_recent_turns(self, row: ConversationRow) -> list[RawTurn]:
        turns = self._store.read_turns(row.key, row.snapshot.turn_count - REPLAY_TURN_COUNT)
        return [RawTurn(turn.speaker, turn.text) for turn in turns]

    def _check_limits(self, row: ConversationRow | None) -> None:
        limits = self._limits
        if row and row.snapshot.turn_count >= limits.turns:
            raise TurnLimitError(
                413, f"The conversation is at its limit of {limits.turns:,} turns. Start a new one."
            )
        if not row and self._store.count_conversations() >= limits.conversations:
            raise ConversationLimitError(
                429,
                f"The server is at its limit of {limits.conversations:,} conversations. "
                "Delete some, or wait until they expire.",
            )
