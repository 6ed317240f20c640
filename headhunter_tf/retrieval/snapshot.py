"""The indexes of one version of a corpus. A snapshot never changes: an update replaces it."""

import threading
from collections.abc import Callable

import msgspec

from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus.corpus import Unit
from headhunter_tf.retrieval.corpus_index import CorpusIndexer, Index
from headhunter_tf.retrieval.search_method import Search, SearchConfig, open_search


class RetrieverConfig(msgspec.Struct, frozen=True, kw_only=True):
    """Stored with the index."""

    checksum: str = msgspec.field(name="checksum")
    """Identifies the corpus in a run's identity. The same files have the same checksum in every release."""
    added_checksums: list[tuple[str, str]] = msgspec.field(name="added_checksums")
    """The files that `checksum` omits."""
    fingerprint: str = msgspec.field(name="fingerprint")
    """The cache key of results: it changes whenever they can change, but not with the corpus's directory."""
    analyzer: Analyzer = msgspec.field(name="analyzer")


class Snapshot:
    """Opens its indexes on first use. Thread-safe. With no reference cycle, its leases end with its last search."""

    def __init__(
        self,
        config: RetrieverConfig,
        open_index: Callable[[], Index],
        search_config: SearchConfig | None = None,
        unit: Unit = "fact",
        indexer: CorpusIndexer | None = None,
    ) -> None:
        """`indexer` is None if the snapshot cannot be updated."""
        self.config, self.search_config, self.unit, self.indexer = config, search_config, unit, indexer
        self.locations: list[str] = []
        """The directories, or the names on the cluster, of the indexes that are open."""
        self._open_index, self._lock = open_index, threading.RLock()
        self._index: Index | None = None
        self._search: Search | None = None

    @property
    def has_open_search(self) -> bool:
        return self._search is not None

    def open_index(self) -> Index:
        with self._lock:
            if self._index is None:
                self._index = self._open_index()
                self.locations.append(self._index.location)
            return self._index

    def open_search(self) -> Search:
        with self._lock:
            if self._search is None:
                key, language = self.config.fingerprint, self.config.analyzer.language
                self._search = open_search(self.open_index(), key, self.unit, language, self.search_config)
                self.locations += filter(None, [self._search.vector_location])
            return self._search
