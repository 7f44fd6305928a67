"""Serve an application until Ctrl-C or SIGTERM."""

import errno
import logging
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from turnsense.errors import InputError
from turnsense.server.access import is_loopback
from turnsense.server.limits import MAX_MESSAGE_BYTES

LOOPBACK_HOST = "127.0.0.1"
_SHUTDOWN_TIMEOUT_SECONDS = 30


def run(
    app: FastAPI, *, host: str = LOOPBACK_HOST, port: int = 0, ready: Callable[[str], object] | None = None
) -> None:
    """Serve `app`. `port` 0 selects a free port. `ready` is called with the URL once the socket listens."""
    check_address(host, app.state.service.access.has_token)
    config = uvicorn.Config(
        app,
        # The access log and WebSocket INFO records would contain ids and query string tokens.
        access_log=False,
        log_level=logging.WARNING,
        server_header=False,
        proxy_headers=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        # Exceeds the idle timeout of load balancers and clients, so they never reuse a closed connection.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    with _create_listener(host, port) as listener:
        if ready:
            url_host = f"[{host}]" if ":" in host else host
            ready(f"http://{url_host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def check_address(host: str, has_token: bool) -> None:
    if not has_token and not is_loopback(host):
        raise InputError(
            f"Other machines can reach the address {host!r}, so it needs a token. "
            "Set TURNSENSE_TOKEN to a long random value."
        )


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop the other process, or choose another with --port."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another.") from None
    # Connections inherit it. Otherwise Nagle's algorithm delays each response body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
