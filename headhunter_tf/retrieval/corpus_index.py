"""Builds or opens the index of a corpus's facts or passages."""

import collections
import contextlib
import uuid
from collections.abc import Callable, Iterable, Iterator

import msgspec

from headhunter_tf.config.common import DEFAULT_LANGUAGE, CorpusSettings
from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.bm25.elastic import ElasticIndex
from headhunter_tf.retrieval.bm25.embedded import EmbeddedIndex
from headhunter_tf.retrieval.corpus.corpus import READER_VERSION, Corpus, Unit
from headhunter_tf.storage import cache_entries, paths

Index = EmbeddedIndex | ElasticIndex


class _MultilinePassageError(Exception):
    """Aborts the build of a shared index."""


class CorpusIndexer:
    def __init__(self, corpus: Corpus, sources: CorpusSettings, *, is_temporary: bool = False) -> None:
        """If `is_temporary`, an index on a cluster is private to this object, and is deleted after its last use."""
        self.corpus, self.sources = corpus, sources
        self._temporary_id = uuid.uuid4().hex if is_temporary else None
        self.analyzer = Analyzer(sources.language or DEFAULT_LANGUAGE)
        self.cache_key = paths.compute_fingerprint(
            corpus.checksums, corpus.added_checksums, READER_VERSION, msgspec.to_builtins(self.analyzer)
        )
        self.result_file = paths.join(sources.cache_directory, cache_entries.CORPORA, f"{self.cache_key}.json")

    def open_index(self, unit: Unit) -> Index:
        if unit == "passage" and not self._has_only_one_line_passages():
            return self._open_or_build("passage", self.corpus.iter_passages)
        return self._open_or_build("fact", self.corpus.iter_facts)

    def _open_or_build(self, unit: Unit, read_facts: Callable[[], Iterable[Fact]]) -> Index:
        key = paths.compute_fingerprint(self.cache_key, unit)
        url, cache_directory = self.sources.elasticsearch, self.sources.cache_directory
        if not url:
            return EmbeddedIndex.open_or_build(key, read_facts, self.analyzer, cache_directory)
        if self._temporary_id:
            key = paths.compute_fingerprint(key, self._temporary_id)
            return ElasticIndex.open_or_build_temporary(key, read_facts, self.analyzer, url, cache_directory)
        return ElasticIndex.open_or_build(key, read_facts, self.analyzer, url)

    def _has_only_one_line_passages(self) -> bool:
        """Such passages equal the facts, so the pass that checks them also builds the fact index. Cached on disk."""
        with contextlib.suppress(HeadhunterError):  # A cache miss.
            return bool(paths.read_json(self.result_file))
        passages = self._iter_one_line_passages()
        try:
            self._open_or_build("fact", lambda: passages)
            collections.deque(passages, maxlen=0)  # In case the index already existed.
            result = True
        except _MultilinePassageError:
            result = False
        paths.write_json(self.result_file, result)
        return result

    def _iter_one_line_passages(self) -> Iterator[Fact]:
        for passage in self.corpus.iter_passages():
            if "\n" in passage.text:
                raise _MultilinePassageError
            yield passage
