"""The interface of every retriever, with its query and result types."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from headhunter_tf.data.question import Fact

TieOrder = Literal["position", "text"]
"""The ascending key that orders hits with equal scores: the corpus position, or `compute_text_hash`."""

TIE_FIELDS: dict[TieOrder, str] = {"position": "position", "text": "text_hash"}
"""The index field of each key."""


class Query(NamedTuple):
    """One search. Each retriever reads only the fields that it supports."""

    text: str
    required_terms: tuple[str, ...] = ()
    """BM25: a fact must contain at least one of these terms. Each has weight 1."""
    optional_terms: tuple[tuple[str, float], ...] = ()
    """BM25: (term, weight) pairs that add to the score."""
    question_id: str = ""
    """With the two fields below, the key of precomputed results."""
    option_texts: tuple[str, ...] = ()
    option_index: int = 0
    is_disjunction: bool = False
    """BM25: a fact must contain one of `optional_terms`, instead of one of `required_terms`."""
    is_conjunction: bool = False
    """BM25: a fact must contain all of `required_terms`."""
    tie_order: TieOrder = "position"


class Hit(NamedTuple):
    id: int
    """The fact's position in the corpus."""
    score: float
    """Higher is better. Comparable only among the hits of one query and one retriever."""
    fact: Fact
    is_match: bool = True
    """False for a nearest neighbor that neither resembles the query nor shares a term with it."""

    @property
    def text(self) -> str:
        return self.fact.text

    @property
    def source(self) -> str:
        return self.fact.source


class Retriever(Protocol):
    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        """Returns up to `top_k` hits per query, by descending score and then by `tie_order`. Thread-safe."""


def compute_text_hash(text: str) -> int:
    """Returns a uniformly distributed 63-bit key. Indexes store it, so it must never change."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1
