"""Keeps retrievers up to date with their corpus's files, from a background thread."""

import dataclasses
import datetime
import math
import os
import posixpath
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from absl import logging

from headhunter_tf.config.common import CorpusSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25 import temporary_indexes
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.corpus.corpus import Corpus, is_hidden_name, sanitize_name
from headhunter_tf.retrieval.corpus.file_versions import FileVersion, read_tree_versions
from headhunter_tf.retrieval.corpus_index import CorpusIndexer
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, create_snapshot
from headhunter_tf.retrieval.snapshot import Snapshot
from headhunter_tf.storage import cache_entries, paths

POLL_SECONDS, REMOTE_POLL_SECONDS = 0.5, 5.0
MAX_SCAN_CPU_FRACTION = 0.05
"""A corpus with many files is polled less often."""
DEBOUNCE_SECONDS, MAX_DEBOUNCE_SECONDS = 0.2, 2.0
"""An update starts once no file has changed for the first time, or at the latest after the second."""
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 2.0, 60.0

_Versions = list[dict[str, FileVersion]]


@dataclass(frozen=True)
class UpdateError:
    file: str | None
    """The name that sources have, or None if the error is not in a file of the corpus."""
    cause: str


@dataclass(frozen=True)
class CorpusStatus:
    state: Literal["current", "updating", "stale"]
    """`stale` means that the last update failed, and that the index from before it is serving."""
    file_count: int
    update_count: int
    updated_at: str
    errors: tuple[UpdateError, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"errors": list(map(dataclasses.asdict, self.errors))}


class CorpusWatcher:
    """Polls the files, builds new indexes beside the serving ones, and then replaces each retriever's snapshot.

    An index is rebuilt from the parse cache and the vector cache rather than modified. So it equals a fresh index,
    BM25 statistics included, and an interrupted update cannot damage one.
    """

    def __init__(self, retrievers: Sequence[CorpusRetriever]) -> None:
        """`retrievers` must be updatable, and have the same corpus, cache directory and cluster."""
        self._retrievers = retrievers
        indexer = _get_indexer(retrievers[0].snapshot)
        self._sources, self._corpus = indexer.sources, indexer.corpus
        self._cleaner = _SnapshotCleaner(self._sources)
        self._status = CorpusStatus("current", len(self._corpus.files), 0, _format_current_time())
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._poll_files, name="corpus-watcher", daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_watching()

    def start_watching(self) -> Self:
        self._thread.start()
        return self

    def stop_watching(self) -> None:
        """Waits for an update in progress. The retrievers keep their last index."""
        self._stop_event.set()
        if self._thread.is_alive():
            self._thread.join()

    def get_status(self) -> CorpusStatus:
        return self._status

    def _poll_files(self) -> None:
        min_interval = POLL_SECONDS if all(map(paths.is_local, self._sources.corpus)) else REMOTE_POLL_SECONDS
        indexed_versions: _Versions | None = None  # The files can have changed since the retrievers were opened.
        interval, retry_time, retry_delay = 0.0, math.inf, MIN_RETRY_SECONDS
        while not self._stop_event.wait(interval):
            interval, start_cpu_time = min_interval, time.thread_time()
            try:
                versions = self._read_versions()
                interval = max(min_interval, (time.thread_time() - start_cpu_time) / MAX_SCAN_CPU_FRACTION)
                if versions != indexed_versions or time.monotonic() >= retry_time:
                    indexed_versions = self._wait_until_unchanged(versions)
                    self._update_snapshots()
                    retry_time, retry_delay = math.inf, MIN_RETRY_SECONDS
            except Exception as error:  # Whatever the failure, the last index keeps serving.
                self._record_error(error)
                retry_time, retry_delay = time.monotonic() + retry_delay, min(2 * retry_delay, MAX_RETRY_SECONDS)
            self._cleaner.remove_unused_indexes()
        self._cleaner.remove_unused_indexes()

    def _read_versions(self) -> _Versions:
        return [read_tree_versions(path, is_hidden_name) for path in self._sources.corpus]

    def _wait_until_unchanged(self, versions: _Versions) -> _Versions:
        deadline = time.monotonic() + MAX_DEBOUNCE_SECONDS
        while not self._stop_event.wait(DEBOUNCE_SECONDS):
            previous_versions, versions = versions, self._read_versions()
            if versions == previous_versions or time.monotonic() >= deadline:
                break
        return versions

    def _update_snapshots(self) -> None:
        self._corpus = corpus = Corpus(self._sources.corpus, self._sources.cache_directory, self._corpus)
        old_snapshots = [retriever.snapshot for retriever in self._retrievers]
        snapshots = [_create_successor(snapshot, corpus) for snapshot in old_snapshots]
        if [each.config for each in snapshots] == [each.config for each in old_snapshots]:
            self._status = dataclasses.replace(self._status, state="current", errors=())
            return
        if not self._status.errors:
            self._status = dataclasses.replace(self._status, state="updating")
        try:
            for snapshot, old_snapshot in zip(snapshots, old_snapshots, strict=True):
                snapshot.open_index()
                if old_snapshot.has_open_search:
                    snapshot.open_search()
        except Exception:
            self._cleaner.add_snapshots(snapshots)
            raise
        for retriever, snapshot in zip(self._retrievers, snapshots, strict=True):
            retriever.snapshot = snapshot
        self._cleaner.add_snapshots(old_snapshots)
        self._status = CorpusStatus("current", len(corpus.files), self._status.update_count + 1, _format_current_time())
        logging.info("The index of the corpus was updated")

    def _record_error(self, error: Exception) -> None:
        errors = (_describe_error(error, self._sources.corpus),)
        if errors != self._status.errors:
            is_expected = isinstance(error, HeadhunterError | OSError)
            logging.warning("The index was not updated: %s", error, exc_info=not is_expected)
        self._status = dataclasses.replace(self._status, state="stale", errors=errors)


class _SnapshotCleaner:
    """Removes the indexes of superseded snapshots, and those that a killed process left incomplete or on a cluster."""

    def __init__(self, sources: CorpusSettings) -> None:
        self._cache_directory = sources.cache_directory
        self._cluster = Cluster(sources.elasticsearch, trusted=True) if sources.elasticsearch else None
        entries = cache_entries.list_entries(self._cache_directory, cache_entries.INDEXES)
        self._entry_paths = {entry.path for entry in entries if entry.path not in entry.member_paths}
        self._released_locations: deque[list[str]] = deque()
        self._has_warned = False

    def add_snapshots(self, snapshots: Sequence[Snapshot]) -> None:
        for snapshot in snapshots:
            self._entry_paths.add(_get_indexer(snapshot).result_file)
            # Until then, a search in flight can still open its vector index.
            weakref.finalize(snapshot, self._released_locations.append, snapshot.locations)

    def remove_unused_indexes(self) -> None:
        """An index that a search or another process still uses remains for a later call."""
        while self._released_locations:
            self._entry_paths.update(filter(os.path.isabs, self._released_locations.popleft()))
        try:
            self._entry_paths = {path for path in self._entry_paths if not cache_entries.remove_entry_if_unused(path)}
            if self._cluster:
                for entry in temporary_indexes.iter_entries(self._cluster, self._cache_directory):
                    temporary_indexes.delete_index_if_unused(self._cluster, entry)
            self._has_warned = False
        except (HeadhunterError, OSError) as error:
            if not self._has_warned:
                logging.warning("A superseded index was not removed: %s", error)
            self._has_warned = True


def start_watcher(retrievers: Sequence[CorpusRetriever | None]) -> CorpusWatcher | None:
    """Watches the corpus of those `retrievers` that can be updated. Returns None if there are none."""
    updatable = [each for each in dict.fromkeys(retrievers) if each and each.snapshot.indexer]
    return CorpusWatcher(updatable).start_watching() if updatable else None


def _get_indexer(snapshot: Snapshot) -> CorpusIndexer:
    assert snapshot.indexer
    return snapshot.indexer


def _create_successor(snapshot: Snapshot, corpus: Corpus) -> Snapshot:
    indexer = CorpusIndexer(corpus, _get_indexer(snapshot).sources, is_temporary=True)
    return create_snapshot(indexer, snapshot.unit, snapshot.search_config)


def _describe_error(error: Exception, corpus_paths: Sequence[str]) -> UpdateError:
    if not isinstance(error, HeadhunterError):
        return UpdateError(None, f"{type(error).__name__}: {error}")
    for path in corpus_paths:
        if error.file and f"{error.file}/".startswith(paths.join(path, "")):
            name = error.file.removeprefix(path).lstrip("/") or posixpath.basename(path.rstrip("/"))
            cause = f"line {error.line}: {error.cause}" if error.line else error.cause
            return UpdateError(sanitize_name(name), str(HeadhunterError(cause, hint=error.hint)))
    return UpdateError(None, str(error))


def _format_current_time() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
