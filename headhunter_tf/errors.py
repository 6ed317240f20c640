"""The exception for invalid input and environment errors."""

import difflib
from collections.abc import Iterable

STATUS_OK = "ok"
"""The `status` output of a serving signature for a valid row. Any other value is an error message."""


class HeadhunterError(Exception):
    """An error that the user can correct. The command line prints it without a traceback."""

    def __init__(
        self, cause: str, *, file: str | None = None, line: int | None = None, hint: str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.hint = hint

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"{location}: {self.cause}" if location else self.cause
        return f"{message.rstrip('.')}. {self.hint}" if self.hint else message


class InfeasibleSettingsError(HeadhunterError):
    """Training cannot work with these hyperparameters. A search marks the trial as failed and continues."""


def suggest_name(misspelled_name: str, valid_names: Iterable[str]) -> str:
    """Returns a hint with the closest of `valid_names`, or with all of them if none is close."""
    names = list(valid_names)
    closest = difflib.get_close_matches(misspelled_name, names, n=1)
    return f"Did you mean {closest[0]}?" if closest else f"Choose from: {', '.join(names)}."
