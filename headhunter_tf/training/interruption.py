"""Defers SIGTERM and SIGINT until the training loop has saved a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType


@contextlib.contextmanager
def defer_signals() -> Iterator[Callable[[], int]]:
    """Yields a function that returns the number of the received signal, or 0. A second signal is not deferred."""
    received_signal = 0
    is_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main_thread}

    def restore_handlers() -> None:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def record_signal(number: int, _: FrameType | None) -> None:
        nonlocal received_signal
        received_signal = number
        restore_handlers()

    for number in handlers:
        signal.signal(number, record_signal)
    try:
        yield lambda: received_signal
    finally:
        restore_handlers()


def create_exit_exception(signal_number: int) -> BaseException:
    """Returns the exception that ends the program as the signal would have."""
    return KeyboardInterrupt() if signal_number == signal.SIGINT else SystemExit(128 + signal_number)
