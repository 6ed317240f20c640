"""List the cache: indexes, vectors, parsed files and TFRecords. With --prune, remove what is not in use."""

import datetime
import json
import time
from collections.abc import Iterator

from absl import logging

from headhunter_tf.config.common import CacheSettings
from headhunter_tf.retrieval.bm25 import temporary_indexes
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.storage import cache_entries
from headhunter_tf.storage.cache_entries import CacheEntry

Flags = CacheSettings

_SECONDS_PER_DAY = 24 * 3600


def run(flags: Flags) -> None:
    if not flags.prune:
        flags.reject_non_default(["unused_days", "elasticsearch"], "needs --prune")
    kept_bytes = removed_bytes = 0
    for entry, is_removed in _iter_results(flags):
        last_use = datetime.datetime.fromtimestamp(entry.last_use_time, datetime.UTC).isoformat(timespec="seconds")
        row = {"kind": entry.kind, "path": entry.path, "bytes": entry.byte_count, "last_use": last_use}
        print(json.dumps(row | {"in_use": not is_removed and entry.is_in_use(), "removed": is_removed}))
        kept_bytes += 0 if is_removed else entry.byte_count
        removed_bytes += entry.byte_count if is_removed else 0
    logging.info("%s: %.1f MB kept, %.1f MB removed", flags.cache_directory, kept_bytes / 1e6, removed_bytes / 1e6)


def _iter_results(flags: Flags) -> Iterator[tuple[CacheEntry, bool]]:
    """Yields each entry, and whether it was removed."""
    cluster = Cluster(flags.elasticsearch, trusted=True) if flags.elasticsearch else None
    cluster_records = (
        {each.path for each in temporary_indexes.iter_entries(cluster, flags.cache_directory)} if cluster else ()
    )
    for kind in cache_entries.KINDS:
        for entry in cache_entries.list_entries(flags.cache_directory, kind):
            if not flags.prune or time.time() - entry.last_use_time < flags.unused_days * _SECONDS_PER_DAY:
                yield entry, False
            elif cluster and entry.path in cluster_records:
                yield entry, temporary_indexes.delete_index_if_unused(cluster, entry)
            else:  # Without its record, an index on a cluster could never be deleted.
                yield entry, kind != cache_entries.CLUSTER and entry.remove_if_unused()
