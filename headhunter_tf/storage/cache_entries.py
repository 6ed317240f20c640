"""The layout of the cache directory: finds the entries that Headhunter wrote, and removes unused ones."""

import contextlib
import os
import re
import shutil
import stat
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths
from headhunter_tf.storage.leases import lock_if_unused

INDEXES, VECTORS, PARSED, CORPORA, RECORDS, CLUSTER = "indexes", "vectors", "parsed", "corpora", "records", "cluster"

_KEY = "[0-9a-f]{24}"
_TEMPORARY = r"(\.[0-9a-f]{32})?\.partial"
_TANTIVY_FILE = (
    r"(meta|\.managed)\.json|\.tantivy-\w+\.lock|\.tmp\w{6}|[0-9a-f]{32}\.(fast|fieldnorm|idx|pos|store|term)(\.temp)?"
)
# The files of each kind's entry directories. None means that an entry is the single file KEY.json.
_FILE_PATTERNS = {
    INDEXES: rf"index\.json|{_TANTIVY_FILE}|vectors\.faiss|facts\.sqlite(-journal)?",
    VECTORS: r"vectors\.sqlite(-journal)?",
    PARSED: rf"{_KEY}\.(fact|passage)\.jsonl",
    CORPORA: None,
    RECORDS: r"records\.json|\d{5}\.tfrecord",
    CLUSTER: None,
}
KINDS = tuple(_FILE_PATTERNS)
_MAX_RECORDS_WRITE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: str
    member_paths: tuple[str, ...]
    """Those that exist of `path`, its lock file and its temporary copies."""
    byte_count: int
    last_use_time: float

    def is_in_use(self) -> bool:
        with self._lock_if_unused() as is_unused:
            return not is_unused

    def remove_if_unused(self, before_removal: Callable[[], None] = lambda: None) -> bool:
        """Returns whether the entry was removed."""
        with self._lock_if_unused() as is_unused:
            if is_unused:
                before_removal()
                for path in self.member_paths:
                    _remove_atomically(path, self.path)
            return is_unused

    @contextlib.contextmanager
    def _lock_if_unused(self) -> Iterator[bool]:
        # Release 0.5 takes no lock while it writes TFRecords.
        is_being_written = (
            self.kind == RECORDS
            and not os.path.exists(os.path.join(self.path, "records.json"))
            and time.time() - self.last_use_time < _MAX_RECORDS_WRITE_SECONDS
        )
        with lock_if_unused(self.member_paths) as is_unused:
            yield is_unused and not is_being_written


def get_entry_path(cache_directory: str, kind: str, key: str) -> str:
    """`key` is a result of `paths.compute_fingerprint`."""
    return os.path.join(_resolve_kind_directory(cache_directory, kind), key if _FILE_PATTERNS[kind] else f"{key}.json")


def list_entries(cache_directory: str, kind: str) -> list[CacheEntry]:
    """Omits an entry that is a symbolic link, or that contains a file that Headhunter does not write."""
    directory = _resolve_kind_directory(cache_directory, kind)
    return _read_entries(kind, directory, _KEY if _FILE_PATTERNS[kind] else rf"{_KEY}\.json")


def remove_entry_if_unused(path: str) -> bool:
    """Returns False if the entry `path`, a result of `get_entry_path`, is in use."""
    directory, name = os.path.split(paths.resolve_filesystem(path)[1])
    return all(entry.remove_if_unused() for entry in _read_entries(os.path.basename(directory), directory, name))


def _resolve_kind_directory(cache_directory: str, kind: str) -> str:
    if not paths.is_local(cache_directory):
        cause = f"the cache's {kind} directory must be on local disk"
        raise HeadhunterError(cause, file=cache_directory, hint="Pass a local --cache_dir.")
    return os.path.join(paths.resolve_filesystem(cache_directory)[1], kind)


def _read_entries(kind: str, directory: str, name_pattern: str) -> list[CacheEntry]:
    members = defaultdict(list)
    for name in sorted(os.listdir(directory)) if os.path.isdir(directory) else ():
        if match := re.fullmatch(rf"({name_pattern})(\.lock|{_TEMPORARY})?", name):
            members[os.path.join(directory, match[1])].append(os.path.join(directory, name))
    entries = []
    for path, member_paths in members.items():
        with contextlib.suppress(FileNotFoundError):  # Another process is renaming or removing its files.
            status_lists = [_read_own_statuses(member, _FILE_PATTERNS[kind]) for member in member_paths]
            if all(status_lists):
                statuses = [status for each in status_lists for status in each]
                byte_count = sum(status.st_size for status in statuses if stat.S_ISREG(status.st_mode))
                last_use_time = max(status.st_mtime for status in statuses)
                entries.append(CacheEntry(kind, path, tuple(member_paths), byte_count, last_use_time))
    return entries


def _read_own_statuses(path: str, file_pattern: str | None) -> list[os.stat_result]:
    """Returns the status of `path` and of its files, or an empty list unless Headhunter wrote all of them."""
    status = os.lstat(path)
    if file_pattern is None or path.endswith(".lock"):
        return [status] if stat.S_ISREG(status.st_mode) else []
    if not stat.S_ISDIR(status.st_mode):
        return []
    statuses = {name: os.lstat(os.path.join(path, name)) for name in os.listdir(path)}
    is_own = all(
        re.fullmatch(f"({file_pattern})({_TEMPORARY})?", name) and stat.S_ISREG(each.st_mode)
        for name, each in statuses.items()
    )
    return [status, *statuses.values()] if is_own else []


def _remove_atomically(path: str, entry_path: str) -> None:
    """Renames a directory first, so that an interrupted removal cannot leave an entry that looks complete."""
    with contextlib.suppress(FileNotFoundError):
        if os.path.isdir(path):
            temporary_path = f"{entry_path}.{uuid.uuid4().hex}{paths.TEMPORARY_SUFFIX}"
            os.rename(path, temporary_path)
            shutil.rmtree(temporary_path)
        else:
            os.remove(path)
