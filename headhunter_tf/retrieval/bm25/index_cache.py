"""The local cache of index directories."""

import contextlib
import glob
import os
from collections.abc import Callable

from headhunter_tf.storage import cache_entries, paths
from headhunter_tf.storage.leases import Lease, acquire_lease
from headhunter_tf.storage.locks import hold_lock


def ensure_cached_index(cache_directory: str, name: str, write_index: Callable[[str], None]) -> Lease:
    """Leases the directory of the index `name`. On a cache miss, `write_index` fills an empty directory first."""
    directory = cache_entries.get_entry_path(cache_directory, cache_entries.INDEXES, name)

    def build_index() -> None:
        with hold_lock(f"{directory}.lock", blocking=True), contextlib.ExitStack() as stack:
            stack.callback(paths.remove_path, f"{directory}.lock")  # filelock's waiters then lock a new file.
            if not os.path.isdir(directory):  # Another process may have built it while this one waited.
                for stale_directory in glob.glob(f"{glob.escape(directory)}*.partial"):  # Left by a killed process.
                    paths.remove_path(stale_directory)
                with paths.replace_atomically(directory) as temporary_directory:
                    os.mkdir(temporary_directory)
                    write_index(temporary_directory)

    return acquire_lease(directory, build_index)


def copy_index(source_directory: str, target_directory: str) -> None:
    """Copies an index, with hard links where possible: its files are immutable."""
    for name in paths.list_directory(source_directory):
        source, target = paths.join(source_directory, name), paths.join(target_directory, name)
        if name.endswith(".lock"):
            continue
        if paths.is_local(source) and paths.is_local(target):
            source, target = paths.resolve_filesystem(source)[1], paths.resolve_filesystem(target)[1]
            with contextlib.suppress(OSError):  # Such as a link across devices.
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.link(source, target)
                continue
        paths.copy_file(source, target)
