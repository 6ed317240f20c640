"""Keeps the text of requests out of the logs."""

import contextlib
import contextvars
import logging as standard_logging
import traceback
from collections.abc import Iterator

from absl import logging

_IS_SUPPRESSED = contextvars.ContextVar("is_suppressed", default=False)


def _should_log(record: standard_logging.LogRecord) -> bool:
    return not _IS_SUPPRESSED.get()


@contextlib.contextmanager
def suppress_api_logs() -> Iterator[None]:
    """Drops this thread's log messages, which can quote a question. Responses and metrics report the same events."""
    logging.get_absl_logger().addFilter(_should_log)
    token = _IS_SUPPRESSED.set(True)
    try:
        yield
    finally:
        _IS_SUPPRESSED.reset(token)


def log_stack_trace(error: Exception) -> None:
    """Logs the type and the stack of `error`, but not its message, which can quote a question."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    logging.error("A request failed with %s:\n%s", type(error).__name__, stack.rstrip())
