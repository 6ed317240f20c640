"""The vector index on an Elasticsearch or OpenSearch cluster: a document per chunk, beside the BM25 index."""

import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np

from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25 import elastic
from headhunter_tf.retrieval.dense.embedder import split_chunks
from headhunter_tf.retrieval.dense.vector_cache import VectorCache
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json

_FORMAT_VERSION = 1
_CHUNK_BATCH_SIZE = 500
_MIN_GRAPH_CANDIDATES, _MAX_GRAPH_CANDIDATES = 256, 10_000


class ElasticVectorIndex:
    """An HNSW graph: `dense_vector` on Elasticsearch, and `knn_vector` on OpenSearch."""

    def __init__(self, facts: elastic.ElasticIndex, name: str) -> None:
        self._facts, self._cluster, self.location = facts, facts.cluster, name
        version = (self._cluster.send_request("GET", "/") or {}).get("version", {})
        self._is_opensearch = version.get("distribution") == "opensearch"

    @classmethod
    def open_or_build(cls, key: str, facts: elastic.ElasticIndex, cache: VectorCache) -> Self:
        """`key` identifies the facts, their chunks and the embedder."""
        index = cls(facts, facts.get_vector_index_name(paths.compute_fingerprint("vectors", key, _FORMAT_VERSION)))
        if not elastic.is_index_complete(facts.cluster, index.location):
            index._build_index(cache)
        return index

    def find_neighbors(self, vectors: np.ndarray, chunk_count: int) -> list[dict[int, Fact]]:
        bodies = [self._create_search_body(vector, chunk_count) for vector in vectors.tolist()]
        results = elastic.run_searches(self._cluster, self.location, bodies)
        rows = [[hit["fields"]["position"][0] for hit in hits] for hits in results]
        facts = self._facts.read_facts(sorted(set().union(*rows)))
        return [{fact_id: facts[fact_id] for fact_id in row} for row in rows]

    def _create_search_body(self, vector: list[float], chunk_count: int) -> Json:
        candidate_count = min(max(_MIN_GRAPH_CANDIDATES, 2 * chunk_count), _MAX_GRAPH_CANDIDATES)
        body: Json = {"size": chunk_count, "_source": False, "docvalue_fields": ["position"]}
        if self._is_opensearch:
            return body | {"query": {"knn": {"vector": {"vector": vector, "k": candidate_count}}}}
        knn = {"field": "vector", "query_vector": vector, "k": chunk_count, "num_candidates": candidate_count}
        return body | {"knn": knn}

    def _build_index(self, cache: VectorCache) -> None:
        dimension, settings = cache.embedder([""]).shape[1], {}
        field: Json = {"type": "dense_vector", "dims": dimension, "index": True, "similarity": "cosine"}
        if self._is_opensearch:
            method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
            field, settings = {"type": "knn_vector", "dimension": dimension, "method": method}, {"knn": True}
        try:  # Before embedding, so that a cluster without k-NN is reported at once.
            elastic.create_index(
                self._cluster, self.location, {"vector": field, "position": {"type": "long"}}, settings
            )
        except HeadhunterError as error:
            error.hint = error.hint or (
                "Dense retrieval needs Elasticsearch 8.4 or later, or OpenSearch 2.2 or later with its k-NN plugin. "
                "Otherwise pass --retrieval=bm25."
            )
            raise
        cache.add_corpus(lambda: (text for _, _, text in self._iter_chunks()))
        elastic.fill_index(self._cluster, self.location, self._iter_documents(cache), _CHUNK_BATCH_SIZE)

    def _iter_chunks(self) -> Iterator[tuple[int, str, str]]:
        for position, fact in enumerate(self._facts.iter_facts()):
            yield from ((position, fact.source, text) for text in split_chunks(fact.text))

    def _iter_documents(self, cache: VectorCache) -> Iterator[Json]:
        remaining = self._iter_chunks()
        while batch := list(itertools.islice(remaining, _CHUNK_BATCH_SIZE)):
            vectors = cache.embed_texts([text for _, _, text in batch]).tolist()
            for (position, source, _), vector in zip(batch, vectors, strict=True):
                yield {"position": position, "source": source, "vector": vector}
