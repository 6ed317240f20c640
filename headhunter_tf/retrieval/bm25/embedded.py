"""The default index: tantivy's BM25 in a local directory."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import tantivy
from absl import logging

from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.analysis import Analyzer, get_term_pipeline
from headhunter_tf.retrieval.bm25.index_cache import copy_index, ensure_cached_index
from headhunter_tf.retrieval.retriever import TIE_FIELDS, Hit, Query, Retriever, compute_text_hash
from headhunter_tf.storage import paths
from headhunter_tf.storage.leases import Lease
from headhunter_tf.storage.manifest import ManifestFile

# Version 1 has one field for the text and its terms.
_MANIFEST = ManifestFile("index.json", [lambda _: {"terms_field": "text"}])
_WRITER_HEAP_BYTES = 256_000_000
_THREAD_COUNT = min(os.cpu_count() or 1, 8)
_EXTRA_HIT_COUNT = 64
_READ_BATCH_SIZE = 4_096
_GROWTH_FACTOR = 8
# Relative. Equal scores differ by float32 rounding, because tantivy sums terms in no fixed order.
_TIE_TOLERANCE = 2e-6


class EmbeddedIndex(Retriever):
    def __init__(self, directory: str, lease: Lease | None = None) -> None:
        self._lease = lease
        self._terms_field = _MANIFEST.read(directory)["terms_field"]
        try:
            index = tantivy.Index.open(directory)
            index.config_reader("manual")  # Otherwise a thread polls the directory for changes.
            self._searcher = index.searcher()
        except ValueError as error:
            hint = "Restore the directory or, if it is in the cache, delete it."
            raise HeadhunterError(f"the index cannot be opened: {error}", file=directory, hint=hint) from error
        self._index, self._schema = index, index.schema
        self.location = directory
        self.description = {"kind": "embedded"}
        self.count = self._searcher.num_docs

    @classmethod
    def open_or_build(
        cls, key: str, read_facts: Callable[[], Iterable[Fact]], analyzer: Analyzer, cache_directory: str
    ) -> Self:
        """`key` identifies the facts and `analyzer`."""
        name = paths.compute_fingerprint("embedded", key, _MANIFEST.version)
        lease = ensure_cached_index(cache_directory, name, lambda path: _build_index(read_facts(), analyzer, path))
        return cls(lease.path, lease)

    @classmethod
    def load(cls, directory: str, key: str, cache_directory: str) -> Self:
        """Opens what `save` wrote. tantivy writes a lock file, so a remote or read-only index is cached first."""
        saved_directory = paths.join(directory, "index")
        if not _MANIFEST.exists_in(saved_directory):
            raise HeadhunterError("the index is missing", file=saved_directory, hint="Copy the whole run directory.")
        resolved_directory = paths.resolve_filesystem(saved_directory)[1]
        if paths.is_local(saved_directory) and os.access(resolved_directory, os.W_OK):
            return cls(resolved_directory)
        name = paths.compute_fingerprint("stored", key)
        lease = ensure_cached_index(cache_directory, name, functools.partial(copy_index, saved_directory))
        return cls(lease.path, lease)

    def save(self, directory: str) -> None:
        saved_directory = paths.join(directory, "index")
        paths.remove_path(saved_directory)
        copy_index(self.location, saved_directory)

    def iter_facts(self) -> Iterator[Fact]:
        """Yields every fact, in the order of ids."""
        for start in range(0, self.count, _READ_BATCH_SIZE):
            query = self._index.parse_query(f"position:[{start} TO {start + _READ_BATCH_SIZE - 1}]")
            matches = self._searcher.search(
                query, _READ_BATCH_SIZE, count=False, order_by_field="position", order=tantivy.Order.Asc
            )
            yield from (self._read_fact(address) for _, address in matches.hits)

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        # tantivy releases the GIL while it searches.
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            return list(pool.map(functools.partial(self._run_query, top_k=top_k), queries))

    def _run_query(self, query: Query, top_k: int) -> list[Hit]:
        """tantivy breaks ties by segment and rounding error, so the hits that tie with the last one are compared."""
        if not top_k or not _get_matching_terms(query):
            return []
        limit = top_k + _EXTRA_HIT_COUNT
        matches = self._searcher.search(self._compile_query(query), limit, count=False).hits
        scores = _merge_tied_scores([score for score, _ in matches], top_k)
        addresses = [address for _, address in matches[: len(scores)]]
        if len(scores) == limit:
            tied_score, tie_start = scores[-1], scores.index(scores[-1])
            tied = self._find_first_ties(query, tied_score, top_k - tie_start, addresses[tie_start:])
            addresses, scores = addresses[:tie_start] + tied, scores[:tie_start] + [tied_score] * len(tied)
        tie_keys = self._searcher.fast_field_values(TIE_FIELDS[query.tie_order], addresses)
        ranking = sorted(range(len(addresses)), key=lambda index: (-scores[index], tie_keys[index]))[:top_k]
        positions: list[Any] = self._searcher.fast_field_values("position", [addresses[index] for index in ranking])
        return [
            Hit(position, scores[index], self._read_fact(addresses[index]))
            for position, index in zip(positions, ranking, strict=True)
        ]

    def _find_first_ties(
        self, query: Query, tied_score: float, count: int, sample: list[tantivy.DocAddress]
    ) -> list[tantivy.DocAddress]:
        """Returns matches with `tied_score`, among them the `count` with the lowest tie keys.

        There can be millions, so it searches a range of keys, which it widens until it contains `count`. `sample` has
        more than `count` such matches, and so gives the widest range.
        """
        field, compiled_query = TIE_FIELDS[query.tie_order], self._compile_query(query)
        sample_keys: list[Any] = self._searcher.fast_field_values(field, sample)
        max_bound, limit = sorted(sample_keys)[count - 1], len(sample) * _GROWTH_FACTOR
        max_match_count = sum(self._searcher.doc_freq(self._terms_field, term) for term in _get_matching_terms(query))
        bound = 1 + max_bound * limit // max_match_count
        min_score, max_score = tied_score * (1 - _TIE_TOLERANCE * 2), tied_score * (1 + _TIE_TOLERANCE)
        while True:
            key_range = self._index.parse_query(f"{field}:[* TO {min(bound, max_bound)}]")
            bounded_query = compiled_query.and_must_match(tantivy.Query.const_score_query(key_range, 0.0))
            matches = self._searcher.search(bounded_query, limit, count=False).hits
            tied = [address for score, address in matches if min_score <= score <= max_score]
            if len(matches) == limit and matches[-1][0] >= min_score:
                limit *= _GROWTH_FACTOR
            elif len(tied) < count and bound < max_bound:
                bound *= _GROWTH_FACTOR
            else:
                return tied

    def _read_fact(self, address: tantivy.DocAddress) -> Fact:
        document = self._searcher.doc(address)
        text = document["text"][0]  # A string in version 1.
        return Fact(text if isinstance(text, str) else text.decode(), document["source"][0].decode())

    def _compile_query(self, query: Query) -> tantivy.Query:
        match_term = functools.partial(tantivy.Query.term_query, self._schema, self._terms_field, index_option="freq")
        must, should, boost = tantivy.Occur.Must, tantivy.Occur.Should, tantivy.Query.boost_query
        optional = [(should, boost(match_term(term), weight)) for term, weight in query.optional_terms]
        if query.is_disjunction:
            return tantivy.Query.boolean_query(optional)
        occurrence = must if query.is_conjunction else should
        required = tantivy.Query.boolean_query([(occurrence, match_term(term)) for term in query.required_terms])
        return tantivy.Query.boolean_query([(must, required), *optional])


def _get_matching_terms(query: Query) -> Sequence[str]:
    """Every match contains one of these terms."""
    return [term for term, _ in query.optional_terms] if query.is_disjunction else query.required_terms


def _merge_tied_scores(scores: Sequence[float], top_k: int) -> list[float]:
    """Makes tied `scores` (descending) exactly equal. Returns the first `top_k`, and any that tie with the last."""
    merged: list[float] = []
    for index, score in enumerate(scores):
        if index and score >= scores[index - 1] * (1 - _TIE_TOLERANCE):
            merged.append(merged[-1])
        elif index < top_k:
            merged.append(score)
        else:
            break
    return merged


def _build_index(facts: Iterable[Fact], analyzer: Analyzer, directory: str) -> None:
    schema = (
        tantivy.SchemaBuilder()
        .add_text_field("terms", tokenizer_name="terms", index_option="freq")
        .add_bytes_field("text", stored=True)
        .add_bytes_field("source", stored=True)
        .add_unsigned_field("position", fast=True)
        .add_unsigned_field("text_hash", fast=True)
        .build()
    )
    index = tantivy.Index(schema, directory)
    index.register_tokenizer("terms", get_term_pipeline(analyzer.language))
    try:
        writer = index.writer(_WRITER_HEAP_BYTES, num_threads=1)
        try:
            for position, fact in enumerate(facts):
                if not position:
                    logging.info("Indexing the corpus")
                document = tantivy.Document()
                document.add_text("terms", analyzer.tokenize(fact.text))
                document.add_bytes("text", fact.text.encode())
                document.add_bytes("source", fact.source.encode())
                document.add_unsigned("position", position)
                document.add_unsigned("text_hash", compute_text_hash(fact.text))
                writer.add_document(document)
            writer.commit()
        finally:
            writer.wait_merging_threads()  # After an error they would otherwise write into a removed directory.
    except ValueError as error:  # tantivy raises ValueError for every failure, including a full disk.
        raise HeadhunterError(f"the index cannot be written: {error}", file=directory) from error
    _MANIFEST.write(directory, {"terms_field": "terms"})
