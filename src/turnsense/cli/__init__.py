"""The command line. Each command is a thin function that imports what it needs when it runs."""

import io
import sys
from typing import Annotated

import typer

from turnsense.cli.annotate import annotate
from turnsense.cli.card import card
from turnsense.cli.check import check
from turnsense.cli.convert import convert
from turnsense.cli.discover import discover
from turnsense.cli.distill import distill
from turnsense.cli.evaluate import evaluate
from turnsense.cli.exits import CleanExits, install_signal_handlers
from turnsense.cli.index import index
from turnsense.cli.label import label
from turnsense.cli.pretrain import pretrain
from turnsense.cli.redact import redact
from turnsense.cli.report import report
from turnsense.cli.search import search
from turnsense.cli.serve import serve
from turnsense.cli.suggest import suggest
from turnsense.cli.summary import summary
from turnsense.cli.tag import tag
from turnsense.cli.train import train
from turnsense.cpu import reduce_garbage_collection

app = typer.Typer(
    cls=CleanExits,
    add_completion=False,
    no_args_is_help=True,
    # Plain help starts faster, and a pretty traceback can print variables that hold transcripts.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_MODEL_COMMANDS = (train, tag, evaluate, report, serve, label, suggest, annotate, distill)
_EXPLORATION_COMMANDS = (index, search, discover, summary)
for command in (*_MODEL_COMMANDS, *_EXPLORATION_COMMANDS, check, convert, redact, card, pretrain):
    app.command()(command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"turnsense {version('turnsense')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Understand conversations turn by turn: intents, slots, state and findings.

    \b
    Examples:
      turnsense train labelled.jsonl --out model
      turnsense tag model calls/ --out tagged.jsonl
      turnsense evaluate model test.jsonl
      turnsense report symptoms consultation.vtt
    """


def main() -> None:
    install_signal_handlers()
    reduce_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="turnsense")
