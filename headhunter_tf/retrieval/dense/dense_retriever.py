"""Ranks facts by the cosine similarity between a query and their best chunk."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from headhunter_tf.data.question import Fact
from headhunter_tf.retrieval.dense.embedder import split_chunks
from headhunter_tf.retrieval.dense.vector_cache import VectorCache
from headhunter_tf.retrieval.ranking import select_top_hits
from headhunter_tf.retrieval.retriever import Hit, Query, Retriever

MIN_CANDIDATE_COUNT = 32
"""The number of candidates does not depend on a smaller `top_k`, so neither do the top hits."""

_MIN_MATCH_SIMILARITY = 0.3
_CHUNKS_PER_CANDIDATE = 2
_CHUNK_COUNT_GROWTH_FACTOR = 4
_MAX_CHUNK_COUNT = 10_000  # The limit of a k-NN query on a cluster.


class VectorIndex(Protocol):
    location: str

    def find_neighbors(self, vectors: np.ndarray, chunk_count: int) -> list[dict[int, Fact]]:
        """Returns, for each of `vectors` `[N, H]`, the facts of its `chunk_count` nearest chunks by their ids."""


class DenseRetriever(Retriever):
    """`index` only proposes candidates. Their scores come from `cache`, so they are exact with every index."""

    def __init__(self, index: VectorIndex, cache: VectorCache, fact_count: int) -> None:
        self._index, self._cache, self._fact_count = index, cache, fact_count
        self.location = index.location

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        return [select_top_hits(hits, top_k) for hits in self.score_candidates(queries, top_k, [()] * len(queries))]

    def score_candidates(
        self, queries: Sequence[Query], top_k: int, other_hits: Sequence[Sequence[Hit]]
    ) -> list[list[Hit]]:
        """Returns each query's nearest facts and its `other_hits` in no order, with similarities as their scores."""
        if not queries:
            return []
        vectors = self._cache.embedder([query.text for query in queries])
        neighbors = self._index.find_neighbors(vectors, _CHUNKS_PER_CANDIDATE * max(top_k, MIN_CANDIDATE_COUNT))
        results = []
        for vector, facts, hits in zip(vectors, neighbors, other_hits, strict=True):
            chunk_count = _CHUNKS_PER_CANDIDATE * max(top_k, MIN_CANDIDATE_COUNT)
            # All of the nearest chunks can belong to a few passages.
            while len(facts) < min(top_k, self._fact_count) and chunk_count < _MAX_CHUNK_COUNT:
                chunk_count = min(chunk_count * _CHUNK_COUNT_GROWTH_FACTOR, _MAX_CHUNK_COUNT)
                [facts] = self._index.find_neighbors(vector[None], chunk_count)
            results.append(self._score_facts(vector, facts | {hit.id: hit.fact for hit in hits}))
        return results

    def _score_facts(self, vector: np.ndarray, facts: Mapping[int, Fact]) -> list[Hit]:
        if not facts:
            return []
        chunk_lists = [split_chunks(fact.text) for fact in facts.values()]
        chunk_vectors = self._cache.embed_texts([chunk for chunks in chunk_lists for chunk in chunks])
        # Unlike a matrix product, this gives equal rows equal results, so ties are broken by text.
        similarities = (chunk_vectors * vector).sum(axis=1)
        scores = np.maximum.reduceat(similarities, np.cumsum([0, *map(len, chunk_lists[:-1])])).tolist()
        return [
            Hit(fact_id, score, fact, score >= _MIN_MATCH_SIMILARITY)
            for (fact_id, fact), score in zip(facts.items(), scores, strict=True)
        ]
