"""`turnsense serve`."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense.cli.tagging import ModelName
from turnsense.cli.terminal import print_note
from turnsense.cpu import limit_blas_threads
from turnsense.extras import require_extra
from turnsense.server.limits import MEGABYTE, Limits
from turnsense.storage.paths import protect_inputs

if TYPE_CHECKING:
    from turnsense.explore.index import Index

SERVER_MODULES = ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn", "websockets")
_SECONDS_PER_HOUR = 3600
_DEFAULT_LIMITS = Limits()


def serve(
    model: ModelName,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="TURNSENSE_TOKEN", help="The bearer token. The variable hides it from `ps`."),
    ] = None,
    index: Annotated[Path | None, typer.Option(help="An index directory to search.")] = None,
    store: Annotated[
        Path | None,
        typer.Option(
            help="The SQLite file of live conversations. The default is in your user's state directory."
        ),
    ] = None,
    expire: Annotated[
        float, typer.Option(metavar="HOURS", help="Erase a conversation after this idle time.")
    ] = _DEFAULT_LIMITS.idle_seconds / _SECONDS_PER_HOUR,
    session_expire: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="MINUTES", help="A Rasa session's idle time, in place of the bot's; 0 for none."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="An intent with a lower confidence is out of scope.")
    ] = None,
    entities: Annotated[
        str | None, typer.Option(metavar="all|TYPES", help="Add built-in entities to each turn.")
    ] = None,
    max_body: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The body limit of /tag.")
    ] = _DEFAULT_LIMITS.body_bytes // MEGABYTE,
    max_turns: Annotated[
        int, typer.Option(min=1, help="Per request or conversation.")
    ] = _DEFAULT_LIMITS.turns,
    max_conversations: Annotated[
        int, typer.Option(min=1, help="Stored at one time.")
    ] = _DEFAULT_LIMITS.conversations,
    max_queue: Annotated[int, typer.Option(min=1, help="Pending requests.")] = _DEFAULT_LIMITS.queue,
) -> None:
    """Serve a model over HTTP, with a page to try it.

    It also implements Rasa's NLU API. /docs describes the API.

    \b
    Examples:
      turnsense serve model
      turnsense serve model --index calls.index --port 5005
      TURNSENSE_TOKEN=... turnsense serve model --host 0.0.0.0
    """
    if not expire > 0:
        raise typer.BadParameter("expected a number of hours above 0.", param_hint="--expire")
    limit_blas_threads()
    require_extra("serve", "Serving", *SERVER_MODULES)
    from turnsense.server.app import create_app
    from turnsense.server.running import check_address, run

    check_address(host, bool(token))
    protect_inputs(store, [model, index])
    loaded_model = turnsense.load(model, threshold=threshold, entities=entities)
    store = store or _get_default_store_path(loaded_model.path)
    limits = Limits(
        body_bytes=max_body * MEGABYTE,
        turns=max_turns,
        conversations=max_conversations,
        queue=max_queue,
        idle_seconds=expire * _SECONDS_PER_HOUR,
        session_seconds=None if session_expire is None else 60 * session_expire,
    )

    def print_address(url: str) -> None:
        print_note(
            f"Serving {model} at {url} (API: {url}/docs). Ctrl-C stops it.", f"Live conversations: {store}"
        )

    app = create_app(loaded_model, token=token, store=store, index=open_index(index), limits=limits)
    run(app, host=host, port=port, ready=print_address)


def open_index(index_directory: Path | None) -> "Index | None":
    if index_directory is None:
        return None
    from turnsense.explore.index import Index

    return Index(index_directory)


def _get_default_store_path(model_directory: Path) -> Path:
    """Return a path that is unique to `model_directory` and outside it, so that it survives retraining."""
    from platformdirs import user_state_path

    absolute_path = os.path.abspath(model_directory)  # noqa: PTH100 (a retargeted symlink keeps its store)
    return (
        user_state_path("turnsense")
        / f"conversations-{hashlib.sha256(os.fsencode(absolute_path)).hexdigest()[:12]}.db"
    )
