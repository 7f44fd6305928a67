"""Request and storage limits. docs/server.md lists them."""

from msgspec import Struct

MEGABYTE = 1_000_000
MAX_MESSAGE_BYTES = 256_000  # of a body or WebSocket message with one turn or one search query
MAX_TURN_LENGTH = 20_000  # characters of a live turn, or about twenty minutes of speech
MAX_NAME_LENGTH = 256  # characters of an id or a speaker name
BULK_QUEUE_SIZE = 16  # requests to tag whole dialogues, each of which buffers its body
MIN_UPLOAD_BYTES_PER_SECOND = 20_000  # averaged over a body, after `Limits.body_timeout_seconds`


class Limits(Struct, frozen=True, kw_only=True):
    body_bytes: int = 8 * MEGABYTE
    turns: int = 20_000  # of one request, or of one live conversation
    conversations: int = 100_000
    queue: int = 512  # pending live turns and searches
    idle_seconds: float = 24 * 3600  # after which a live conversation expires
    session_seconds: float | None = None  # of a Rasa session; overrides the model's, and 0 means never
    body_timeout_seconds: float = 10  # the longest pause within a request body
