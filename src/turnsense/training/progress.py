"""Report the progress of training and the remaining time, on standard error."""

from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console

_LOG_INTERVAL_SECONDS = 30


class ProgressReporter:
    """A bar on a terminal, or a periodic line in a log. `total_seconds` overrides `total_step_count`."""

    def __init__(self, is_shown: bool) -> None:
        self.total_step_count = 1
        self.total_seconds: float | None = None
        self._console = Console(stderr=True, quiet=not is_shown, markup=False, highlight=False)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not (is_shown and self._console.is_terminal),
        )
        self._task = self._bar.add_task("Preparing", total=1.0, left="")
        self._logged_tenths, self._logged_seconds = 0, 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, error_type: object, error: object, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def print_note(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def report_step(self, phase: str, step_count: int, seconds: float) -> None:
        fraction = min(
            seconds / self.total_seconds if self.total_seconds else step_count / self.total_step_count, 1.0
        )
        minutes, remaining_seconds = divmod(round(seconds * (1 - fraction) / fraction), 60)
        left = f"{minutes}:{remaining_seconds:02} left"
        self._bar.update(self._task, description=phase.capitalize(), completed=fraction, left=left)
        if self._bar.disable and (
            int(10 * fraction) > self._logged_tenths
            or seconds - self._logged_seconds >= _LOG_INTERVAL_SECONDS
        ):
            self._logged_tenths, self._logged_seconds = int(10 * fraction), seconds
            self.print_note(f"{phase.capitalize()}: {fraction:.0%}, {left}")
