"""Opens the retriever for a corpus, and attaches its facts to questions."""

import dataclasses
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec
from absl import logging

from headhunter_tf import limits
from headhunter_tf.config.common import QUERY_MODES, CorpusSettings
from headhunter_tf.data.question import Fact, Question
from headhunter_tf.errors import HeadhunterError, suggest_name
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.bm25.elastic import ElasticIndex
from headhunter_tf.retrieval.bm25.embedded import EmbeddedIndex
from headhunter_tf.retrieval.corpus.corpus import Corpus, Unit
from headhunter_tf.retrieval.corpus_index import CorpusIndexer
from headhunter_tf.retrieval.match_monitor import MatchMonitor
from headhunter_tf.retrieval.precomputed import PrecomputedRetriever
from headhunter_tf.retrieval.queries import QUERY_VERSION, create_option_queries
from headhunter_tf.retrieval.retriever import Hit, Query, Retriever
from headhunter_tf.retrieval.search_method import Search, SearchConfig
from headhunter_tf.retrieval.snapshot import RetrieverConfig, Snapshot
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json, ManifestFile, convert_stored
from headhunter_tf.storage.output_checks import check_cache_directory

_PRECOMPUTED_FILE = "retrieved.json"
_QUESTION_BATCH_SIZE = 256

_T = TypeVar("_T")


def _migrate_manifest_v1(manifest: Json) -> Json:
    checksum, analyzer = paths.compute_fingerprint(manifest["key"], 1), {"language": "english", "version": 1}
    config = {"checksum": checksum, "added_checksums": [], "fingerprint": checksum, "analyzer": analyzer}
    return {"config": config, "index": manifest["index"], "retrieved": bool(manifest.get("retrieved"))}


_MANIFEST = ManifestFile("knowledge.json", [_migrate_manifest_v1])


class CorpusRetriever(Retriever):
    """An index and optional precomputed results, each opened on first use. Thread-safe."""

    def __init__(self, snapshot: Snapshot, open_precomputed: Callable[[], PrecomputedRetriever] | None = None) -> None:
        self.snapshot = snapshot
        """A `CorpusWatcher` can replace it at any time, so each operation reads it once."""
        self.analyzer = snapshot.config.analyzer
        self.match_monitor = MatchMonitor(self.analyzer.language)
        self._get_precomputed = _cache_with_lock(open_precomputed) if open_precomputed else None

    @property
    def checksum(self) -> str:
        return self.snapshot.config.checksum

    @property
    def fingerprint(self) -> str:
        return self.snapshot.config.fingerprint

    @property
    def count(self) -> int:
        """The number of distinct facts or passages."""
        return self.snapshot.open_index().count

    @property
    def location(self) -> str:
        """The index's directory, or its name on the cluster."""
        return self.snapshot.open_index().location

    def open_search(self) -> Search:
        """Selects the retrieval method, and embeds the corpus if that needs it. The first search calls it too."""
        return self.snapshot.open_search()

    def save(self, directory: str) -> None:
        """Writes everything that `load_retriever` needs without the corpus and the cache."""
        snapshot = self.snapshot
        index, config = snapshot.open_index(), msgspec.json.decode(msgspec.json.encode(snapshot.config))
        manifest = {"config": config, "index": index.description, "retrieved": bool(self._get_precomputed)}
        if _MANIFEST.exists_in(directory) and _MANIFEST.read(directory) == manifest:
            return
        # The manifest is removed first and written last, so an interrupted save cannot be loaded.
        paths.remove_path(paths.join(directory, _MANIFEST.name))
        index.save(directory)
        if self._get_precomputed:
            self._get_precomputed().save(paths.join(directory, _PRECOMPUTED_FILE))
        _MANIFEST.write(directory, manifest)

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        """Uses the precomputed results for the questions that they cover, and the index for the others."""
        return self._search_snapshot(self.snapshot, queries, top_k)

    def _search_snapshot(self, snapshot: Snapshot, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        if self.analyzer.version == 1:  # Such an index has no text hashes, and its run was trained on these results.
            queries = [query._replace(is_conjunction=False, tie_order="position") for query in queries]
        precomputed = self._get_precomputed() if self._get_precomputed else PrecomputedRetriever([], {})
        index_queries = list(itertools.filterfalse(precomputed.supports_query, queries))
        index_hits = iter(snapshot.open_search().retriever.search(index_queries, top_k) if index_queries else ())
        return [
            hits if precomputed.supports_query(query) else next(index_hits)
            for query, hits in zip(queries, precomputed.search(queries, top_k), strict=True)
        ]

    def find_facts(self, questions: Sequence[Question], top_k: int, query_mode: str) -> list[list[tuple[Fact, ...]]]:
        """Returns the `top_k` facts for each question and option."""
        queries = [query for each in questions for query in create_option_queries(each, query_mode, self.analyzer)]
        results = iter(self._search_with_relaxation(queries, top_k))
        hits = [[next(results) for _ in question.options] for question in questions]
        self.match_monitor.record_matches([itertools.chain(*option_hits) for option_hits in hits])
        return [[tuple([hit.fact for hit in each]) for each in option_hits] for option_hits in hits]

    def _search_with_relaxation(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        """Appends partial matches to the hits of each conjunction that has fewer than `top_k`."""
        snapshot = self.snapshot
        results = self._search_snapshot(snapshot, queries, top_k)
        indices = [index for index, query in enumerate(queries) if query.is_conjunction and len(results[index]) < top_k]
        relaxed_queries = [queries[index]._replace(is_conjunction=False) for index in indices]
        for index, hits in zip(indices, self._search_snapshot(snapshot, relaxed_queries, top_k), strict=True):
            results[index] = list({hit.id: hit for hit in results[index] + hits}.values())[:top_k]
        return results


def open_retriever(
    sources: CorpusSettings,
    unit: Unit = "fact",
    *,
    resumed_directory: str | None = None,
    search: SearchConfig | None = None,
) -> CorpusRetriever | None:
    """Opens the index of `sources.corpus`, building it if necessary. Returns None if no corpus is set.

    If `resumed_directory` holds a saved retriever with the same checksum, returns that one, whatever its release.
    Without `search` it uses BM25. `search` is not stored, and is not part of the fingerprint.
    """
    if not sources.corpus:
        if sources.elasticsearch or sources.retrieved_file:
            raise HeadhunterError("--elasticsearch and --retrieved_file need --corpus")
        return None
    if unit == "passage" and sources.retrieved_file:
        raise HeadhunterError("--retrieved_file has facts for each option, but this model reads passages")
    if sources.cache_dir:
        check_cache_directory(sources.cache_dir, sources.corpus)
    corpus = Corpus(sources.corpus, sources.cache_directory)
    checksum = _compute_checksum(corpus, sources)
    if resumed_directory and (stored := _read_config(resumed_directory)) and stored.checksum == checksum:
        if names := sorted({name for name, _ in set(stored.added_checksums) ^ set(corpus.added_checksums)}):
            logging.warning("The run keeps its stored index, which differs from the corpus in %s", ", ".join(names))
        return load_retriever(resumed_directory, sources, search)
    snapshot = create_snapshot(
        CorpusIndexer(corpus, sources), unit, None if sources.retrieved_file else search, checksum
    )
    # The primary retriever is opened eagerly, so that an invalid file is reported before any other work.
    if sources.retrieved_file:
        precomputed = PrecomputedRetriever.read(sources.retrieved_file, corpus)
        return CorpusRetriever(snapshot, lambda: precomputed)
    snapshot.open_index()
    return CorpusRetriever(snapshot)


def create_snapshot(indexer: CorpusIndexer, unit: Unit, search: SearchConfig | None, checksum: str = "") -> Snapshot:
    """`checksum` is that of `indexer`'s corpus, if it is already computed."""
    checksum = checksum or _compute_checksum(indexer.corpus, indexer.sources)
    config = RetrieverConfig(
        checksum=checksum,
        added_checksums=indexer.corpus.added_checksums,
        fingerprint=paths.compute_fingerprint(checksum, indexer.cache_key, unit, QUERY_VERSION),
        analyzer=indexer.analyzer,
    )
    # Precomputed results refer to positions in the corpus, which an update would shift.
    updatable_indexer = None if indexer.sources.retrieved_file else indexer
    return Snapshot(config, functools.partial(indexer.open_index, unit), search, unit, updatable_indexer)


def load_retriever(directory: str, sources: CorpusSettings, search: SearchConfig | None = None) -> CorpusRetriever:
    """Opens what `CorpusRetriever.save` wrote to `directory`.

    A stored cluster URL is untrusted and gets no credentials. `sources.elasticsearch` overrides it and gets them.
    """
    if (config := _read_config(directory)) is None:
        raise HeadhunterError("it contains no stored index", file=directory, hint="Copy the whole run directory.")
    if sources.language not in (None, config.analyzer.language):
        cause = f"its index was built with --language={config.analyzer.language}, not {sources.language}"
        raise HeadhunterError(cause, file=directory, hint="Omit --language, or answer with --corpus.")
    manifest = _MANIFEST.read(directory)
    load_precomputed = functools.partial(PrecomputedRetriever.load, paths.join(directory, _PRECOMPUTED_FILE))
    open_precomputed = load_precomputed if manifest.get("retrieved") else None
    match manifest.get("index"):
        case {"kind": "embedded"}:
            open_index = functools.partial(EmbeddedIndex.load, directory, config.fingerprint, sources.cache_directory)
            return CorpusRetriever(Snapshot(config, open_index, search), open_precomputed)
        case {"kind": "elasticsearch", "url": str(url), "name": str(name)}:
            url, trusted = sources.elasticsearch or url, bool(sources.elasticsearch)
            snapshot = Snapshot(config, lambda: ElasticIndex(Cluster(url, trusted=trusted), name), search)
            return CorpusRetriever(snapshot, open_precomputed)
    raise HeadhunterError("it does not describe an index", file=paths.join(directory, _MANIFEST.name))


def inherit_language(sources: CorpusSettings, directory: str) -> CorpusSettings:
    """Defaults `sources.language` to that of the retriever saved in `directory`, if there is one."""
    stored = _read_config(directory)
    return sources.select_group(CorpusSettings, language=sources.language or (stored and stored.analyzer.language))


def attach_facts(
    questions: Iterable[Question],
    retriever: CorpusRetriever | None,
    fact_count: int,
    query_mode: str,
    *,
    replace_facts: bool = False,
) -> Iterator[Question]:
    """Yields `questions` in order, with up to `fact_count` facts per option.

    Existing facts are kept and truncated, unless `replace_facts` is set.
    """
    if query_mode not in QUERY_MODES:
        raise HeadhunterError(f"--cs_mode {query_mode} is unknown", hint=suggest_name(query_mode, QUERY_MODES))
    if not 0 <= fact_count <= limits.MAX_FACTS:
        raise HeadhunterError(f"an option can have 0 to {limits.MAX_FACTS} facts, not {fact_count}")

    def needs_retrieval(question: Question) -> bool:
        return fact_count > 0 and any(option.facts is None for option in question.options)

    remaining = map(remove_facts, questions) if replace_facts else iter(questions)
    while batch := list(itertools.islice(remaining, _QUESTION_BATCH_SIZE)):
        pending = list(filter(needs_retrieval, batch))
        if pending and retriever is None:
            raise HeadhunterError(
                f"question {pending[0].id or repr(pending[0].text[:60])} has no facts",
                hint="Pass --corpus to retrieve them, or --cs_len=0 to answer without facts.",
            )
        results = iter(retriever.find_facts(pending, fact_count, query_mode) if retriever and pending else ())
        for question in batch:
            retrieved = next(results) if needs_retrieval(question) else [()] * len(question.options)
            options = tuple(
                dataclasses.replace(option, facts=facts if option.facts is None else option.facts[:fact_count])
                for option, facts in zip(question.options, retrieved, strict=True)
            )
            yield dataclasses.replace(question, options=options)


def remove_facts(question: Question) -> Question:
    """Returns `question` as it was before retrieval."""
    options = tuple(dataclasses.replace(option, facts=None) for option in question.options)
    return dataclasses.replace(question, options=options)


def _compute_checksum(corpus: Corpus, sources: CorpusSettings) -> str:
    """Stored runs are compared with this value, so the formula and its constants must never change."""
    corpus_checksum = paths.compute_fingerprint(corpus.checksums, 1, 1)
    index_kind = "elasticsearch" if sources.elasticsearch else "embedded"
    retrieved_checksums = sorted(set(map(paths.compute_sha256, sources.retrieved_file)))
    return paths.compute_fingerprint(paths.compute_fingerprint(corpus_checksum, index_kind, retrieved_checksums), 1)


def _read_config(directory: str) -> RetrieverConfig | None:
    if not _MANIFEST.exists_in(directory):
        return None
    file = paths.join(directory, _MANIFEST.name)
    return convert_stored(_MANIFEST.read(directory).get("config"), RetrieverConfig, file)


def _cache_with_lock(factory: Callable[[], _T]) -> Callable[[], _T]:
    """`functools.cache` alone can call `factory` from several threads at once."""
    cached_factory, lock = functools.cache(factory), threading.Lock()

    def get_value() -> _T:
        with lock:
            return cached_factory()

    return get_value
