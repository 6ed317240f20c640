"""The training progress bar."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm


@contextlib.contextmanager
def show_progress(step: int, step_count: int) -> Iterator[Callable[[int, float], None]]:
    """Yields a function to call with each step and its loss. A log file gets a line every 30 seconds."""
    interval = 0.2 if sys.stderr.isatty() else 30
    mean_loss = math.nan
    with (
        tqdm(desc="Training", initial=step, total=step_count, unit="step", mininterval=interval, maxinterval=60) as bar,
        logging_redirect_tqdm(),
    ):

        def update_progress(step: int, loss: float) -> None:
            nonlocal mean_loss
            mean_loss = 0.95 * mean_loss + 0.05 * loss if math.isfinite(mean_loss) else loss
            bar.set_postfix_str(f"loss {mean_loss:.3f}", refresh=False)
            bar.update(step - bar.n)

        yield update_progress
