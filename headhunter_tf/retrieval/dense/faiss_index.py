"""The default vector index: Faiss in a local directory, with the facts that its ids refer to."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import faiss
import msgspec
import numpy as np

from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.index_cache import ensure_cached_index
from headhunter_tf.retrieval.dense.database import open_database, select_values
from headhunter_tf.retrieval.dense.embedder import split_chunks
from headhunter_tf.retrieval.dense.vector_cache import DIGEST_BYTES, VectorCache, compute_digest
from headhunter_tf.storage import paths
from headhunter_tf.storage.leases import Lease

MAX_EXACT_VECTORS = 200_000
"""A larger index has inverted lists of 8-bit vectors, and a search scans only the nearest `PROBED_LIST_COUNT`."""
PROBED_LIST_COUNT = 64

_FORMAT_VERSION = 1
_VECTORS_FILE, _FACTS_FILE = "vectors.faiss", "facts.sqlite"
_SCHEMA = "CREATE TABLE IF NOT EXISTS facts (key INTEGER PRIMARY KEY, value BLOB)"
_TRAINING_VECTORS_PER_LIST = 40
_VECTOR_BATCH_SIZE = 16_384
_CHUNK_TYPE = np.dtype([("digest", f"V{DIGEST_BYTES}"), ("id", np.int64)])


class FaissIndex:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self.location = directory = lease.path
        try:
            self._index = faiss.read_index(os.path.join(directory, _VECTORS_FILE))
        except RuntimeError as error:
            raise HeadhunterError("the vector index cannot be opened", file=directory, hint="Delete it.") from error

    @classmethod
    def open_or_build(
        cls, key: str, iter_facts: Callable[[], Iterable[Fact]], cache: VectorCache, cache_directory: str
    ) -> Self:
        """`key` identifies the facts, their chunks and the embedder."""
        name = paths.compute_fingerprint(key, _FORMAT_VERSION, MAX_EXACT_VECTORS, PROBED_LIST_COUNT)
        return cls(ensure_cached_index(cache_directory, name, lambda path: _build_index(iter_facts, cache, path)))

    def find_neighbors(self, vectors: np.ndarray, chunk_count: int) -> list[dict[int, Fact]]:
        rows = [row[row >= 0].tolist() for row in self._index.search(vectors, chunk_count)[1]]
        with open_database(os.path.join(self.location, _FACTS_FILE), _SCHEMA) as connection:
            values = select_values(connection, "facts", list(set().union(*rows)))
        facts = {fact_id: Fact(*msgspec.msgpack.decode(value)) for fact_id, value in values.items()}
        return [{fact_id: facts[fact_id] for fact_id in row} for row in rows]


def _build_index(iter_facts: Callable[[], Iterable[Fact]], cache: VectorCache, directory: str) -> None:
    cache.add_corpus(lambda: (chunk for fact in iter_facts() for chunk in split_chunks(fact.text)))
    with open_database(os.path.join(directory, _FACTS_FILE), _SCHEMA) as connection, connection:

        def insert_facts() -> Iterator[tuple[bytes, int]]:
            for fact_id, fact in enumerate(iter_facts()):
                value = msgspec.msgpack.encode((fact.text, fact.source))
                connection.execute("INSERT INTO facts VALUES (?, ?)", (fact_id, value))
                yield from ((compute_digest(chunk), fact_id) for chunk in split_chunks(fact.text))

        chunks = np.fromiter(insert_facts(), _CHUNK_TYPE)
    # In the order of digests, any prefix is a random sample, and the index does not depend on the corpus's order.
    chunks = chunks[np.argsort(chunks["digest"], kind="stable")]
    digests, dimension = chunks["digest"], cache.read_vectors(chunks["digest"][:1].tolist()).shape[1]
    if len(chunks) <= MAX_EXACT_VECTORS:
        index = faiss.index_factory(dimension, "IDMap,Flat", faiss.METRIC_INNER_PRODUCT)
    else:
        list_count = math.isqrt(len(chunks))
        index = faiss.index_factory(dimension, f"IVF{list_count},SQ8", faiss.METRIC_INNER_PRODUCT)
        index.train(cache.read_vectors(digests[: list_count * _TRAINING_VECTORS_PER_LIST].tolist()))
        faiss.extract_index_ivf(index).nprobe = PROBED_LIST_COUNT
    for start in range(0, len(chunks), _VECTOR_BATCH_SIZE):
        batch = chunks[start : start + _VECTOR_BATCH_SIZE]
        index.add_with_ids(cache.read_vectors(batch["digest"].tolist()), batch["id"])
    try:
        faiss.write_index(index, os.path.join(directory, _VECTORS_FILE))
    except RuntimeError as error:  # Faiss raises it for every failure, including a full disk.
        raise HeadhunterError(f"the vector index cannot be written: {error}", file=directory) from error
