"""Start a private Ray instance on this machine, or connect to a cluster, with usage reporting disabled."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from turnsense.errors import InputError, TurnsenseError

LOCAL_ADDRESS = "local"
# Despite its name, this variable restricts Ray to loopback on every operating system.
_LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_NO_TELEMETRY_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_USAGE_DISABLED": "1"}


@contextmanager
def connect_to_ray(address: str) -> Iterator[None]:
    """Connect to `address`. If the caller has initialised Ray, that connection is used and left open."""
    address = address.strip()
    if not address or "://" in address:
        raise InputError(
            f"Expected a Ray address such as 10.0.0.5:6379, auto or {LOCAL_ADDRESS}, and got {address!r}. "
            "Run the command on one of the cluster's nodes."
        )
    with patch.dict(os.environ, _NO_TELEMETRY_ENVIRONMENT):
        import ray

        if ray.is_initialized():
            yield
        else:
            with start_local_ray() if address.lower() == LOCAL_ADDRESS else _open_session(address):
                yield


@contextmanager
def start_local_ray(cpu_count: int | None = None) -> Iterator[Any]:
    """Start Ray on loopback, with token authentication, in a private directory that is deleted at the end."""
    token_environment = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with ExitStack() as stack:
        stack.enter_context(
            patch.dict(os.environ, _NO_TELEMETRY_ENVIRONMENT | _LOOPBACK_ENVIRONMENT | token_environment)
        )
        from ray._private import node, ray_constants

        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Even with the dashboard and statistics off, this server queries the metadata endpoints of
        # three cloud providers. Ray has no option to disable that, and turnsense does not need the server.
        stack.enter_context(patch.object(node.Node, "start_api_server", autospec=True))
        # Ray creates sockets in the directory, and their paths must be short.
        parent_directory = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
        directory = stack.enter_context(tempfile.TemporaryDirectory("", "ray", parent_directory, True))
        session = _open_session(
            LOCAL_ADDRESS,
            num_cpus=cpu_count,
            num_gpus=0,
            resources={"TPU": 0},  # on detecting one, Ray would query Google's metadata endpoint
            include_dashboard=False,
            _temp_dir=directory,
        )
        yield stack.enter_context(session)


@contextmanager
def _redirect_notices_to_stderr() -> Iterator[None]:
    """Ray reports a dead worker on standard output, where the message would corrupt the results."""
    from ray._private import worker

    print_notice = worker.print_to_stdstream
    with patch.object(
        worker,
        "print_to_stdstream",
        lambda data, ignore_prefix: print_notice(data | {"is_err": True}, ignore_prefix),
    ):
        yield


@contextmanager
def _open_session(address: str, **options: Any) -> Iterator[Any]:
    import ray

    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        try:
            context = ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:  # Ray raises the base class too
            remedy = (
                "Try again when the machine is less busy"
                if address == LOCAL_ADDRESS
                else "Check `ray status`"
            )
            raise TurnsenseError(
                f"Cannot use Ray at {address}: {error}\n{remedy}, or leave out --ray."
            ) from None
        # Ray installs its own handler, and the program's handler may have more to clean up.
        if callable(sigterm_handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, sigterm_handler)
        with _redirect_notices_to_stderr():
            yield context
    finally:
        ray.shutdown()
