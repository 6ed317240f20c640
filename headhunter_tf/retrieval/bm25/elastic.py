"""The BM25 index on an Elasticsearch or OpenSearch cluster."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from absl import logging

from headhunter_tf.data.question import Fact
from headhunter_tf.retrieval.bm25 import temporary_indexes
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.bm25.cluster import Cluster, format_error
from headhunter_tf.retrieval.retriever import TIE_FIELDS, Hit, Query, Retriever, compute_text_hash
from headhunter_tf.storage import paths
from headhunter_tf.storage.leases import Lease
from headhunter_tf.storage.manifest import Json, check_format_version

_FORMAT_VERSION = 2  # Version 1 has the terms of analyzer version 1, and no `text_hash`.
_FACT_BATCH_SIZE = 2_000
_QUERY_BATCH_SIZE = 200

# One shard, because IDF is computed per shard.
_SETTINGS = {"number_of_shards": 1, "auto_expand_replicas": "0-1"}
# `terms` is analyzed on the client, so that it matches like the embedded index.
_FIELDS = {
    "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
    "position": {"type": "long"},
    "text_hash": {"type": "long"},
}


class ElasticIndex(Retriever):
    """`_meta.headhunter` in the mapping marks an index as Headhunter's, and its `count` marks it as complete."""

    def __init__(self, cluster: Cluster, name: str, lease: Lease | None = None) -> None:
        """`lease` is that of a temporary index."""
        if not lease and not re.fullmatch(r"headhunter-[0-9a-f]+", name):
            raise cluster.create_error(f"{name!r} is not the name of a Headhunter index")
        self.cluster, self._lease = cluster, lease
        self.location = name
        self.description = {"kind": "elasticsearch", "url": cluster.url, "name": name}
        self.count = _read_metadata(cluster, name).get("count", 0)
        command = f"`headhunter index --corpus=... --elasticsearch={cluster.url}`"
        if not self.count:
            raise cluster.create_error(f"the index {name} is missing or incomplete", f"Build it with {command}.")
        _check_fact_count(cluster, name, self.count, f"Delete it and run {command}.")

    @classmethod
    def open_or_build(cls, key: str, read_facts: Callable[[], Iterable[Fact]], analyzer: Analyzer, url: str) -> Self:
        """`key` identifies the facts and `analyzer`."""
        cluster = Cluster(url, trusted=True)
        name = f"headhunter-{paths.compute_fingerprint(key, _FORMAT_VERSION)}"
        if not is_index_complete(cluster, name):
            _build_index(cluster, name, read_facts(), analyzer)
        return cls(cluster, name)

    @classmethod
    def open_or_build_temporary(
        cls, key: str, read_facts: Callable[[], Iterable[Fact]], analyzer: Analyzer, url: str, cache_directory: str
    ) -> Self:
        """The index is deleted after its last use, so no other process may use `key`."""
        cluster = Cluster(url, trusted=True)
        name, lease = temporary_indexes.register_index(cluster, key, cache_directory)
        if not is_index_complete(cluster, name):
            _build_index(cluster, name, read_facts(), analyzer)
        return cls(cluster, name, lease)

    def get_vector_index_name(self, key: str) -> str:
        """`key` identifies the vectors. Those of a temporary index are deleted with it."""
        return self.location + temporary_indexes.VECTOR_INDEX_SUFFIX if self._lease else f"headhunter-{key}"

    def save(self, directory: str) -> None:
        """Writes nothing: the index stays on the cluster."""

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        results = run_searches(self.cluster, self.location, [_create_search_body(query, top_k) for query in queries])
        return [[Hit(int(hit["_id"]), hit["_score"], Fact(**hit["_source"])) for hit in hits] for hits in results]

    def read_facts(self, ids: Sequence[int]) -> dict[int, Fact]:
        """Returns the facts with `ids`, in that order."""
        facts: dict[int, Fact] = {}
        for start in range(0, len(ids), _FACT_BATCH_SIZE):
            body = {"ids": list(map(str, ids[start : start + _FACT_BATCH_SIZE]))}
            response = self.cluster.send_request("POST", f"/{self.location}/_mget?_source=text,source", body) or {}
            facts |= {
                int(each["_id"]): Fact(**each["_source"]) for each in response.get("docs", ()) if each.get("found")
            }
        if missing_ids := set(ids) - facts.keys():
            raise self.cluster.create_error(f"fact {min(missing_ids)} of the index {self.location} cannot be read")
        return facts

    def iter_facts(self) -> Iterator[Fact]:
        """Yields every fact, in the order of ids."""
        for start in range(0, self.count, _FACT_BATCH_SIZE):
            yield from self.read_facts(range(self.count)[start : start + _FACT_BATCH_SIZE]).values()


def run_searches(cluster: Cluster, name: str, bodies: Sequence[Json]) -> list[list[Json]]:
    """Returns the hits of each of the search requests `bodies` on the index `name`."""
    items = []
    for start in range(0, len(bodies), _QUERY_BATCH_SIZE):
        actions = [[{}, body] for body in bodies[start : start + _QUERY_BATCH_SIZE]]
        items += cluster.send_batch(f"/{name}/_msearch", actions, lambda body: body["responses"])
    for item in items:
        # These failures come with HTTP status 200, and must not be mistaken for an empty result.
        if "error" in item:
            raise cluster.create_error(f"a search failed: {format_error(item)}")
        if item.get("timed_out") or item.get("terminated_early"):
            raise cluster.create_error("a search timed out or terminated early, so its results are incomplete")
        if item["_shards"]["successful"] < item["_shards"]["total"] or item["_shards"]["failed"]:
            raise cluster.create_error("a shard failed, so the results are incomplete")
    return [item["hits"]["hits"] for item in items]


def _create_search_body(query: Query, top_k: int) -> Json:
    def match_term(term: str, weight: float = 1.0) -> Json:
        return {"term": {"terms": {"value": term, "boost": weight}}}

    required = [match_term(term) for term in query.required_terms]
    optional = [match_term(*pair) for pair in query.optional_terms]
    if query.is_disjunction:
        required, optional = optional, []
    # A bool query without clauses would match every document.
    must = {"bool": {"must" if query.is_conjunction else "should": required}} if required else {"match_none": {}}
    return {
        "query": {"bool": {"must": must, "should": optional}},
        "sort": ["_score", TIE_FIELDS[query.tie_order]],
        "size": top_k,
        "_source": ["text", "source"],
        "track_total_hits": False,
    }


def _read_metadata(cluster: Cluster, name: str) -> Json:
    """Returns `_meta.headhunter`, or {} if the index does not exist. Raises if Headhunter did not create it."""
    response = cluster.send_request("GET", f"/{name}/_mapping", ignored_error="index_not_found_exception")
    if response is None:
        return {}
    metadata = response.get(name, {}).get("mappings", {}).get("_meta", {}).get("headhunter")
    if not isinstance(metadata, dict):
        cause = f"Headhunter did not create the index {name}, and will not modify it"
        raise cluster.create_error(cause, "Rename or delete it.")
    check_format_version(metadata.get("format"), _FORMAT_VERSION, f"{cluster.url}/{name}")
    return metadata


def _check_fact_count(cluster: Cluster, name: str, expected_count: int, hint: str) -> None:
    count = (cluster.send_request("GET", f"/{name}/_count") or {}).get("count", 0)
    if count != expected_count:
        raise cluster.create_error(f"the index {name} has {count:,} facts, but was built with {expected_count:,}", hint)


def is_index_complete(cluster: Cluster, name: str) -> bool:
    return "count" in _read_metadata(cluster, name)


def create_index(cluster: Cluster, name: str, fields: Json, settings: Json) -> None:
    """Creates an empty index that is marked as Headhunter's, unless it exists."""
    mappings = {"dynamic": False, "properties": fields, "_meta": {"headhunter": {"format": _FORMAT_VERSION}}}
    body = {"settings": _SETTINGS | settings, "mappings": mappings}
    cluster.send_request("PUT", f"/{name}", body, ignored_error="resource_already_exists_exception")
    _read_metadata(cluster, name)  # Checks ownership, in case the index already existed.


def fill_index(cluster: Cluster, name: str, documents: Iterable[Json], batch_size: int) -> None:
    """Adds `documents`, and marks the index as complete.

    Idempotent: ids are positions in `documents`, so retries, reruns and concurrent builds are safe.
    """
    remaining, document_count = enumerate(documents), 0
    while batch := list(itertools.islice(remaining, batch_size)):
        actions = [[{"create": {"_id": str(position)}}, document] for position, document in batch]
        items = cluster.send_batch(f"/{name}/_bulk", actions, lambda body: [item["create"] for item in body["items"]])
        for (_, document), item in zip(batch, items, strict=True):
            if item.get("status") not in (201, 409):  # Created, or already present.
                raise cluster.create_error(f"{document['source']} was not indexed: {format_error(item)}")
        document_count += len(batch)
    cluster.send_request("POST", f"/{name}/_refresh")
    # If the index was deleted during the build, the bulk requests have recreated it with the wrong mapping.
    metadata = _read_metadata(cluster, name)
    _check_fact_count(cluster, name, document_count, "Delete it and run again.")
    cluster.send_request("PUT", f"/{name}/_mapping", {"_meta": {"headhunter": {**metadata, "count": document_count}}})


def _build_index(cluster: Cluster, name: str, facts: Iterable[Fact], analyzer: Analyzer) -> None:
    documents = (
        {
            "text": fact.text,
            "source": fact.source,
            "terms": " ".join(analyzer.extract_terms(fact.text)),
            "position": position,
            "text_hash": compute_text_hash(fact.text),
        }
        for position, fact in enumerate(facts)
    )
    first_batch = list(itertools.islice(documents, _FACT_BATCH_SIZE))  # So that an invalid file creates no index.
    logging.info("Indexing the corpus as %s on %s", name, cluster.url)
    create_index(cluster, name, _FIELDS, {})
    fill_index(cluster, name, itertools.chain(first_batch, documents), _FACT_BATCH_SIZE)
