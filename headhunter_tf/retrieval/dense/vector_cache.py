"""The embeddings of one model on disk, by the content of their text."""

import contextlib
import hashlib
import itertools
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from absl import logging
from tqdm import tqdm

from headhunter_tf.retrieval.dense.database import open_database, select_values
from headhunter_tf.retrieval.dense.embedder import Embedder
from headhunter_tf.storage import cache_entries, paths
from headhunter_tf.storage.leases import acquire_directory_lease

DIGEST_BYTES = 16
TRANSACTION_SIZE = 512
"""The number of embeddings that an interruption can lose."""

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"


class VectorCache:
    """Safe for concurrent threads and processes. All corpora share it, so an edit embeds only the changed text."""

    def __init__(self, embedder: Embedder, cache_directory: str) -> None:
        self.embedder = embedder
        key = paths.compute_fingerprint(embedder.fingerprint)
        # The lease is on a directory, because closing any descriptor of the file would release SQLite's locks.
        self._lease = acquire_directory_lease(cache_entries.get_entry_path(cache_directory, cache_entries.VECTORS, key))
        self._file = paths.join(self._lease.path, "vectors.sqlite")

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[N, H]`. Embeds and stores those of `texts` that are missing."""
        digests = list(map(compute_digest, texts))
        with self._open_database() as connection:
            values = select_values(connection, "vectors", digests)
            missing_texts = (text for text, digest in zip(texts, digests, strict=True) if digest not in values)
            values |= self._insert_texts(connection, missing_texts)
        return _decode_vectors([values[digest] for digest in digests])

    def read_vectors(self, digests: Sequence[bytes]) -> np.ndarray:
        """Returns `[N, H]` for the `digests` of texts that were added."""
        with self._open_database() as connection:
            values = select_values(connection, "vectors", digests)
        return _decode_vectors([values[digest] for digest in digests])

    def add_corpus(self, iter_texts: Callable[[], Iterable[str]]) -> None:
        """Embeds the missing texts, with a progress bar. A first pass of `iter_texts` counts them."""
        with self._open_database() as connection:

            def iter_missing_texts() -> Iterator[list[str]]:
                remaining = iter(iter_texts())
                while batch := {compute_digest(text): text for text in itertools.islice(remaining, TRANSACTION_SIZE)}:
                    stored = select_values(connection, "vectors", list(batch), column="1")
                    yield [text for digest, text in batch.items() if digest not in stored]

            missing_count, first_texts = 0, list[str]()
            for texts in iter_missing_texts():
                missing_count += len(texts)
                first_texts += texts[: TRANSACTION_SIZE - len(first_texts)]
            if not missing_count:
                return
            logging.info("Embedding %s lines of the corpus", f"{missing_count:,}")
            interval = 0.2 if sys.stderr.isatty() else 30  # A log file gets a line every 30 seconds.
            with tqdm(
                desc="Embedding", total=missing_count, leave=False, unit=" lines", mininterval=interval, delay=interval
            ) as progress:
                # A small edit needs no second pass.
                for texts in [first_texts] if missing_count == len(first_texts) else iter_missing_texts():
                    progress.update(len(self._insert_texts(connection, texts)))

    def _insert_texts(self, connection: sqlite3.Connection, texts: Iterable[str]) -> dict[bytes, bytes]:
        if not (distinct_texts := sorted(set(texts), key=lambda text: (len(text), text))):
            return {}
        vectors = self.embedder(distinct_texts).astype("<f4")
        values = {compute_digest(text): row.tobytes() for text, row in zip(distinct_texts, vectors, strict=True)}
        with connection:
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", values.items())
        return values

    def _open_database(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return open_database(self._file, _SCHEMA)


def compute_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=DIGEST_BYTES).digest()


def _decode_vectors(values: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(values), "<f4").reshape(len(values), -1)
