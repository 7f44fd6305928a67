"""Stateless conversations: the client stores a `saved` token, which any replica of the model can resume.

The token holds the model's memory and the text of the last turns. The memory is raw arrays, so it is used
only with a valid HMAC. After a model change, the text is replayed instead.
"""

import base64
import hashlib
import hmac
import zlib
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from turnsense.server.conversation_loader import (
    REPLAY_TURN_COUNT,
    ConversationLoader,
    ConversationSnapshot,
    RawTurn,
    check_settings_unchanged,
    check_text_length,
)
from turnsense.server.errors import ApiError
from turnsense.server.limits import MAX_TURN_LENGTH
from turnsense.server.schemas import StatelessTurnRequest, StatelessTurnResponse

FORMAT = 1
_MAX_REPLAY_LENGTH = 2 * MAX_TURN_LENGTH  # characters
_MAX_MEMORY_LENGTH = 400_000  # characters; a larger memory is omitted, and rebuilt by replay
MAX_STATELESS_BODY_BYTES = 1_500_000  # fits a token that reaches both limits
_SIGNATURE_SIZE = hashlib.sha256().digest_size
_HMAC_LABEL = b"saved conversations"
_DAMAGED_MESSAGE = "`saved` is damaged. Send it exactly as the last response gave it, or omit it to restart."


class TokenPayload(Struct):
    snapshot: ConversationSnapshot = field(name="progress")
    recent_turns: Annotated[list[RawTurn], Meta(max_length=REPLAY_TURN_COUNT)] = field(name="recent")


def derive_hmac_key(model_directory: Path) -> bytes:
    """Return a key that all replicas with the graphs in `model_directory` share, without configuration.

    The label is hashed before each file's content, so the key cannot be computed from the fingerprint or
    from the file digests that `/info` publishes.
    """
    key = hashlib.sha256()
    for path in sorted(model_directory.glob("*.onnx")):
        with path.open("rb") as file:
            key.update(hashlib.file_digest(file, lambda: hashlib.sha256(_HMAC_LABEL)).digest())
    return key.digest()


def tag_stateless_turn(
    loader: ConversationLoader, hmac_key: bytes, request: StatelessTurnRequest
) -> StatelessTurnResponse:
    check_text_length(request.text)
    payload = (
        _decode_token(request.saved, loader, hmac_key)
        if request.saved
        else TokenPayload(ConversationSnapshot(request.speakers, request.now), [])
    )
    check_settings_unchanged(payload.snapshot, request)
    try:
        conversation = loader.load_conversation(payload.snapshot, lambda: payload.recent_turns)
        response = loader.tag_turn(conversation, payload.snapshot.turn_count, request)
    except Exception:
        if request.saved:  # a client with the model's files can sign an invalid memory
            raise ApiError(422, _DAMAGED_MESSAGE) from None
        raise
    snapshot = loader.create_next_snapshot(payload.snapshot, conversation)
    if len(snapshot.memory) > _MAX_MEMORY_LENGTH:
        snapshot = replace(snapshot, fingerprint=None, memory="")
    recent_turns = _truncate_turns([*payload.recent_turns, RawTurn(request.speaker, request.text)])
    token = encode_token(TokenPayload(snapshot, recent_turns), hmac_key)
    return StatelessTurnResponse(**asdict(response), saved=token)


def _truncate_turns(turns: list[RawTurn]) -> list[RawTurn]:
    """Return the longest suffix of `turns` within `REPLAY_TURN_COUNT` and `_MAX_REPLAY_LENGTH`."""
    lengths = accumulate(len(turn.text) for turn in reversed(turns[-REPLAY_TURN_COUNT:]))
    return turns[len(turns) - sum(length <= _MAX_REPLAY_LENGTH for length in lengths) :]


def encode_token(payload: TokenPayload, hmac_key: bytes) -> str:
    data = msgspec.msgpack.encode(payload)
    signed_data = hmac.digest(hmac_key, data, "sha256") + data
    return f"{FORMAT}.{zlib.crc32(signed_data):08x}.{base64.b64encode(signed_data).decode()}"


def _decode_token(token: str, loader: ConversationLoader, hmac_key: bytes) -> TokenPayload:
    try:
        format, checksum, base64_data = token.split(".")
        if int(format) != FORMAT:
            raise ApiError(422, f"`saved` has format {int(format)}; this release reads {FORMAT}. Upgrade it.")
        signed_data = base64.b64decode(base64_data, validate=True)
        signature, data = signed_data[:_SIGNATURE_SIZE], signed_data[_SIGNATURE_SIZE:]
        payload = msgspec.msgpack.decode(data, type=TokenPayload)
        snapshot, recent_turns = payload.snapshot, payload.recent_turns
        is_valid = checksum == f"{zlib.crc32(signed_data):08x}"
        is_valid &= len(recent_turns) <= snapshot.turn_count < 2**31
        if snapshot.fingerprint == loader.fingerprint:
            is_valid &= hmac.compare_digest(signature, hmac.digest(hmac_key, data, "sha256"))
            is_valid &= len(snapshot.memory) <= _MAX_MEMORY_LENGTH
        else:
            is_valid &= _truncate_turns(recent_turns) == recent_turns
    except (ValueError, msgspec.DecodeError, RecursionError):
        is_valid = False
    if not is_valid:
        raise ApiError(422, _DAMAGED_MESSAGE)
    return payload
