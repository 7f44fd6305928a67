"""Access control: bearer token authentication, and Host and Origin checks for browsers."""

import hashlib
import hmac
import ipaddress
import re

from starlette.requests import HTTPConnection

from turnsense.errors import InputError
from turnsense.server.errors import ApiError

PAGE_FILES_PATH, DOCS_PATH, DOCS_FILES_PATH = "/page", "/docs", "/docs-files"
RASA_PARSE_PATH = "/model/parse"
RASA_PATHS = frozenset({RASA_PARSE_PATH, "/status", "/version"})
_HTML_PATHS = frozenset({"/", DOCS_PATH})
_PUBLIC_PATHS = _HTML_PATHS | {"/health", "/version", "/openapi.json", "/favicon.ico"}
_PORT_PATTERN = re.compile(r":\d+$")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AccessControl:
    def __init__(self, token: str | None) -> None:
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InputError("The token is sent in a header, so it must be printable ASCII without spaces.")
        self._token_digest = _hash_token(token) if token else None

    @property
    def has_token(self) -> bool:
        return self._token_digest is not None

    def check_headers(self, connection: HTTPConnection) -> None:
        """Raise `ApiError` if the headers of `connection`, a request or a WebSocket, deny it access."""
        path = connection.scope["path"]
        self._check_host(connection)
        _check_origin(connection, path)
        is_public = path in _PUBLIC_PATHS or path.startswith((f"{PAGE_FILES_PATH}/", f"{DOCS_FILES_PATH}/"))
        # Rasa sends its token in the body, so that route calls `check_token` itself.
        if not is_public and path != RASA_PARSE_PATH:
            self.check_token(connection)

    def check_token(self, connection: HTTPConnection, body_token: str | None = None) -> None:
        if self._token_digest is None:
            return
        scheme, _, bearer_token = connection.headers.get("authorization", "").partition(" ")
        tokens = [body_token, bearer_token.strip() if scheme.lower() == "bearer" else None]
        # Proxies log query strings, so only clients that cannot set a header may put the token there.
        if connection.scope["type"] == "websocket" or connection.scope["path"] in RASA_PATHS:
            tokens.append(connection.query_params.get("token"))
        if not any(token and hmac.compare_digest(_hash_token(token), self._token_digest) for token in tokens):
            raise ApiError(
                401, "The token is missing or invalid. Send the header `Authorization: Bearer TOKEN`."
            )

    def _check_host(self, connection: HTTPConnection) -> None:
        # Prevents DNS rebinding, in which another site resolves its own name to 127.0.0.1.
        if not self.has_token and not is_loopback(_PORT_PATTERN.sub("", connection.headers.get("host", ""))):
            raise ApiError(403, "Without a token, the Host header must be localhost. Set TURNSENSE_TOKEN.")


def _check_origin(connection: HTTPConnection, path: str) -> None:
    headers = connection.headers
    if fetch_site := headers.get("sec-fetch-site"):
        is_navigation = path in _HTML_PATHS and headers.get("sec-fetch-dest") == "document"
        is_allowed = fetch_site in ("same-origin", "none") or is_navigation
    else:  # a non-browser client, an older browser, or a page on plain HTTP
        origin = headers.get("origin")
        is_allowed = origin is None or origin.partition("://")[2].lower() == headers.get("host", "").lower()
    if not is_allowed:
        raise ApiError(403, "Cross-origin requests are not allowed. Call the API from your site's backend.")


def _hash_token(token: str) -> bytes:
    """Return a fixed-length digest, so that comparison time does not reveal the length of `token`."""
    return hashlib.sha256(token.encode()).digest()
