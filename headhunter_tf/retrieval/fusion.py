"""Hybrid retrieval: a convex combination of cosine similarity and normalized BM25."""

import math
from collections.abc import Sequence

from headhunter_tf.retrieval.dense.dense_retriever import MIN_CANDIDATE_COUNT, DenseRetriever
from headhunter_tf.retrieval.ranking import select_top_hits
from headhunter_tf.retrieval.retriever import Hit, Query, Retriever

DENSE_WEIGHT = 0.6
FULL_MATCH_TERM_COUNT = 6
"""BM25 is divided by its top score, but at least by about the score of this many terms that occur in one fact only.

So the incidental matches of a paraphrased question stay weak, and similarity decides.
"""


class HybridRetriever(Retriever):
    """Scores are in (0, 1]. A fact that is not among the candidates of `lexical` has a BM25 score of 0."""

    def __init__(self, lexical: Retriever, dense: DenseRetriever, fact_count: int) -> None:
        self._lexical, self._dense = lexical, dense
        self._min_divisor = FULL_MATCH_TERM_COUNT * math.log(fact_count + 1)

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        relaxed_queries = [query._replace(is_conjunction=False) for query in queries]  # Partial matches score too.
        lexical_results = self._lexical.search(relaxed_queries, max(top_k, MIN_CANDIDATE_COUNT))
        dense_results = self._dense.score_candidates(queries, top_k, lexical_results)
        return [
            select_top_hits(self._fuse_scores(*pair), top_k)
            for pair in zip(lexical_results, dense_results, strict=True)
        ]

    def _fuse_scores(self, lexical_hits: list[Hit], dense_hits: list[Hit]) -> list[Hit]:
        divisor = max([self._min_divisor, *(hit.score for hit in lexical_hits)])
        lexical_scores = {hit.id: hit.score / divisor for hit in lexical_hits}
        return [
            hit._replace(
                score=DENSE_WEIGHT * max(hit.score, 0) + (1 - DENSE_WEIGHT) * lexical_scores.get(hit.id, 0),
                is_match=hit.is_match or hit.id in lexical_scores,
            )
            for hit in dense_hits
        ]
