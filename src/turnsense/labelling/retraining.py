"""Start, monitor and stop the subprocess that retrains the model while labelling continues."""

import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from turnsense.errors import InputError
from turnsense.labelling import rounds
from turnsense.labelling.views import TrainingStatus

_PROGRESS_PATTERN = re.compile(r"(\d+)%, (\d+:\d\d) left$")


class RetrainingProcess:
    """`on_success` is called after a successful round, while `status.running` is still true."""

    def __init__(self, on_success: Callable[[], object]) -> None:
        self.status = TrainingStatus()
        self._on_success = on_success
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._monitor_thread: threading.Thread | None = None

    def start(self, job: rounds.RetrainingJob) -> None:
        with self._lock:
            if self.status.running:
                raise InputError("A model is already being trained. Wait for it, or stop it.")
            # -P prevents imports from the user's working directory.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", rounds.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            self.status = TrainingStatus(running=True)
            self._monitor_thread = threading.Thread(
                target=self._monitor_process, args=(self._process, job), daemon=True
            )
            self._monitor_thread.start()

    def stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process and self._monitor_thread:
                process.kill()
                self._monitor_thread.join()

    def _monitor_process(self, process: subprocess.Popen[bytes], job: rounds.RetrainingJob) -> None:
        assert process.stdin and process.stdout
        last_line, error = "", None
        with suppress(BrokenPipeError), process:
            process.stdin.write(msgspec.json.encode(job) + b"\n")
            process.stdin.flush()
            for line in process.stdout:
                last_line = line.decode(errors="replace").strip()
                if match := _PROGRESS_PATTERN.search(last_line):
                    self.status = TrainingStatus(True, int(match[1]), match[2])
            process.wait()  # before stdin is closed, which would make it exit with an error
        try:
            if process.returncode == 0:
                self._on_success()
            elif self._process is process:
                has_message = process.returncode > 0 and last_line
                error = last_line if has_message else "Training was killed, perhaps for lack of memory."
        finally:
            self.status = TrainingStatus(error=error)
