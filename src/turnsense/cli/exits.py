"""Convert the errors and signals that a user can cause into a message and an exit code."""

import os
import signal
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from turnsense.cli.terminal import print_note
from turnsense.errors import TurnsenseError

FAILED = 1
# A shell reports termination by a signal as 128 plus the signal's number.
_SIGNAL_EXIT_OFFSET = 128
INTERRUPTED = 130
BROKEN_PIPE = 141


def install_signal_handlers() -> None:
    """Raise `SystemExit` on SIGTERM and SIGHUP, so that unfinished outputs delete their temporary files."""
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup starts a process with it ignored.
        if (signal_number := getattr(signal, name, None)) and signal.getsignal(
            signal_number
        ) != signal.SIG_IGN:
            signal.signal(signal_number, lambda number, _: sys.exit(_SIGNAL_EXIT_OFFSET + number))


class CleanExits(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            print_note("Interrupted.")
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            # The interpreter flushes standard output again at exit, which would raise a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(BROKEN_PIPE) from None
        except (TurnsenseError, OSError) as error:
            print_note(*f"Error: {error}".split("\n"))
            raise typer.Exit(FAILED) from None
        return result
