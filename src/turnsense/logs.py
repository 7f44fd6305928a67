"""The logger for warnings, and their redirection to an HTTP response or a worker's result."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("turnsense")


@contextmanager
def redirect_warnings(handle_warning: Callable[[str], object]) -> Iterator[None]:
    """Pass the current thread's warnings to `handle_warning` instead of the log."""
    thread_id = threading.get_ident()

    def filter_record(record: logging.LogRecord) -> bool:
        if record.thread == thread_id:
            handle_warning(record.getMessage())
        return record.thread != thread_id

    logger.addFilter(filter_record)
    try:
        yield
    finally:
        logger.removeFilter(filter_record)
