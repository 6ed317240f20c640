"""Selects BM25, dense or hybrid retrieval for an index, and builds that retriever on top of it."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from absl import logging

from headhunter_tf.config.common import BM25, DEFAULT_LANGUAGE, HYBRID, SearchSettings
from headhunter_tf.retrieval.bm25.elastic import ElasticIndex
from headhunter_tf.retrieval.corpus.corpus import Unit
from headhunter_tf.retrieval.corpus_index import Index
from headhunter_tf.retrieval.dense.dense_retriever import DenseRetriever, VectorIndex
from headhunter_tf.retrieval.dense.elastic_index import ElasticVectorIndex
from headhunter_tf.retrieval.dense.embedder import CHUNKING_VERSION, Embedder, split_chunks
from headhunter_tf.retrieval.dense.vector_cache import VectorCache
from headhunter_tf.retrieval.fusion import HybridRetriever
from headhunter_tf.retrieval.reranking import Reranker, RerankingRetriever
from headhunter_tf.retrieval.retriever import Retriever
from headhunter_tf.storage import paths

MAX_DEFAULT_HYBRID_CHARS = 2_000_000
"""Of all chunks. A larger corpus is embedded only on request."""


@dataclass(frozen=True)
class SearchConfig:
    """`embedder` and `reranker` load their models on first use."""

    settings: SearchSettings
    embedder: Embedder
    reranker: Reranker | None
    cache_directory: str


class Search(NamedTuple):
    retriever: Retriever
    method: str
    vector_location: str | None = None


def open_search(index: Index, key: str, unit: Unit, language: str, config: SearchConfig | None) -> Search:
    """Logs the method, and embeds the facts if it needs them. `key` identifies them. Without `config` it is BM25."""
    if config is None:
        return Search(index, BM25)
    method, reason = _select_method(index, unit, language, config.settings)
    search = Search(index, method)
    if method != BM25:
        if language != DEFAULT_LANGUAGE and not config.settings.embedding_model:
            logging.warning("The default embedding model is for English. For %s, pass --embedding_model", language)
        dense = _open_dense_retriever(index, key, config)
        search = Search(
            HybridRetriever(index, dense, index.count) if method == HYBRID else dense, method, dense.location
        )
        reason = f" with {config.embedder.name}"
    if config.reranker:
        search = search._replace(retriever=RerankingRetriever(search.retriever, config.reranker))
        reason += f", reranked by {config.reranker.name}"
    logging.info("Retrieval: %s%s", method, reason)
    return search


def _select_method(index: Index, unit: Unit, language: str, settings: SearchSettings) -> tuple[str, str]:
    """Returns the method, and the reason if a default of hybrid does not apply."""
    if method := settings.requested_method:
        return method, ""
    if unit == "fact":
        return BM25, ""
    if language != DEFAULT_LANGUAGE:
        return BM25, f" (for hybrid with --language={language}, pass --embedding_model)"
    if isinstance(index, ElasticIndex):
        return BM25, " (for k-NN on the cluster, pass --retrieval=hybrid)"
    lengths = (len(chunk) for fact in index.iter_facts() for chunk in split_chunks(fact.text))
    if any(total > MAX_DEFAULT_HYBRID_CHARS for total in itertools.accumulate(lengths)):
        return BM25, f" (to embed more than {MAX_DEFAULT_HYBRID_CHARS:,} characters, pass --retrieval=hybrid)"
    return HYBRID, ""


def _open_dense_retriever(index: Index, key: str, config: SearchConfig) -> DenseRetriever:
    cache = VectorCache(config.embedder, config.cache_directory)
    key = paths.compute_fingerprint(key, CHUNKING_VERSION, config.embedder.fingerprint)
    vector_index: VectorIndex
    if isinstance(index, ElasticIndex):
        vector_index = ElasticVectorIndex.open_or_build(key, index, cache)
    else:
        from headhunter_tf.retrieval.dense.faiss_index import FaissIndex  # Slow to import.

        vector_index = FaissIndex.open_or_build(key, index.iter_facts, cache, config.cache_directory)
    return DenseRetriever(vector_index, cache, index.count)
