"""Orders the hits that were scored outside of an index."""

from collections.abc import Iterable

from headhunter_tf.retrieval.retriever import Hit, compute_text_hash


def select_top_hits(hits: Iterable[Hit], top_k: int) -> list[Hit]:
    """Returns the `top_k` hits with the highest positive scores. Ties are ordered by `compute_text_hash`."""
    return sorted((hit for hit in hits if hit.score > 0), key=lambda hit: (-hit.score, compute_text_hash(hit.text)))[
        :top_k
    ]
