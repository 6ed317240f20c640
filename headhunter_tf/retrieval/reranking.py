"""Reorders a retriever's best hits with a cross-encoder."""

from collections.abc import Sequence
from typing import Protocol

from headhunter_tf.retrieval.ranking import select_top_hits
from headhunter_tf.retrieval.retriever import Hit, Query, Retriever

MIN_RERANKED_COUNT = 20


class Reranker(Protocol):
    """Thread-safe."""

    @property
    def name(self) -> str: ...

    def __call__(self, queries: Sequence[str], texts: Sequence[str]) -> Sequence[float]:
        """Returns the probability that each of `texts` is relevant to the query with the same index."""


class RerankingRetriever(Retriever):
    def __init__(self, retriever: Retriever, reranker: Reranker) -> None:
        self._retriever, self._reranker = retriever, reranker

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        results = self._retriever.search(queries, max(top_k, MIN_RERANKED_COUNT) if top_k else 0)
        query_texts = [query.text for query, hits in zip(queries, results, strict=True) for _ in hits]
        texts = [hit.text for hits in results for hit in hits]
        scores = iter(self._reranker(query_texts, texts) if texts else ())
        return [select_top_hits([hit._replace(score=next(scores)) for hit in hits], top_k) for hits in results]
