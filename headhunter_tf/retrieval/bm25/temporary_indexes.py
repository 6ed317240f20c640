"""Tracks the cluster indexes that belong to one process, by a leased record in the cache directory.

Any run directory or machine can refer to a shared index, so only these are ever deleted.
"""

import atexit
import functools
import os
from collections.abc import Iterator

from absl import logging

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.storage import cache_entries, leases, paths
from headhunter_tf.storage.cache_entries import CacheEntry

NAME_PREFIX = "headhunter-live-"
VECTOR_INDEX_SUFFIX = "-vectors"

_urls_by_own_record: dict[str, str] = {}


def register_index(cluster: Cluster, key: str, cache_directory: str) -> tuple[str, leases.Lease]:
    """Returns the name of the index `key`, which can be deleted once the lease ends. Call it before creating that."""
    record = cache_entries.get_entry_path(cache_directory, cache_entries.CLUSTER, key)
    lease = leases.acquire_lease(record, functools.partial(paths.write_json, record, {"url": cluster.url}))
    _urls_by_own_record[record] = cluster.url
    return _get_index_name(record), lease


def iter_entries(cluster: Cluster, cache_directory: str) -> Iterator[CacheEntry]:
    """Yields the records of the temporary indexes on `cluster`."""
    for entry in cache_entries.list_entries(cache_directory, cache_entries.CLUSTER):
        try:
            is_on_cluster = paths.read_json(entry.path) == {"url": cluster.url}
        except HeadhunterError:  # It is being written or removed.
            continue
        if is_on_cluster:
            yield entry


def delete_index_if_unused(cluster: Cluster, entry: CacheEntry) -> bool:
    """Deletes the index of the record `entry`, its vector index and the record. Returns whether it did."""
    return entry.remove_if_unused(functools.partial(_delete_index, cluster, entry.path))


def _get_index_name(record: str) -> str:
    return NAME_PREFIX + os.path.basename(record).removesuffix(".json")


def _delete_index(cluster: Cluster, record: str) -> None:
    for suffix in (VECTOR_INDEX_SUFFIX, ""):
        cluster.send_request("DELETE", f"/{_get_index_name(record)}{suffix}", ignored_error="index_not_found_exception")
    _urls_by_own_record.pop(record, None)


@atexit.register
def _delete_own_indexes() -> None:
    try:
        for record, url in list(_urls_by_own_record.items()):
            if os.path.exists(record):
                # urllib3 empties existing connection pools at exit, and a request on one would block forever.
                _delete_index(Cluster(url, trusted=True), record)
                paths.remove_path(record)
    except HeadhunterError as error:
        logging.warning("A temporary index was not deleted: %s", error)
