"""The interface of an embedding model, and the texts that represent a fact or a passage."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

CHUNKING_VERSION = 1
"""Increment it whenever `split_chunks` would return different texts."""


class Embedder(Protocol):
    """Thread-safe."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the same text would have a different embedding."""

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a float32 unit vector for each of `texts`, of which there must be at least one: `[N, H]`."""


def split_chunks(text: str) -> list[str]:
    """Returns each line of a passage after its heading path. A one-line fact is its own chunk.

    One embedding of a whole passage would dilute the sentence that a question is about.
    """
    headings, *lines = text.split("\n")
    return list(dict.fromkeys(f"{headings} {line}".strip() for line in lines)) or [text]
