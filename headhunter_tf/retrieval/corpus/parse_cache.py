"""The facts and passages of each file of a corpus on disk, so that only changed files are parsed again."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator
from typing import IO

import msgspec

from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import cache_entries, leases, paths

_FORMAT_VERSION = 1
_FACTS_PER_LINE = 256
_LAST_LINE = b"[]\n"
"""Files are not synchronized to disk, so one that a power failure truncated is recognized by its absence."""
_DECODER = msgspec.json.Decoder(list[tuple[str, str]])


class ParseCache:
    """One directory per corpus path, with a file per key and unit. Safe for concurrent threads and processes."""

    def __init__(self, cache_directory: str, corpus_path: str) -> None:
        key = paths.compute_fingerprint(paths.resolve_filesystem(corpus_path)[1], _FORMAT_VERSION)
        self._directory = cache_entries.get_entry_path(cache_directory, cache_entries.PARSED, key)
        self._lease = leases.acquire_existing_lease(self._directory)

    def read_facts(self, key: str, unit: str) -> Iterator[Fact] | None:
        """Returns None on a cache miss."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stream = stack.enter_context(open(self._get_file(key, unit), "rb"))
            end_offset = os.fstat(stream.fileno()).st_size - len(_LAST_LINE)
            if os.pread(stream.fileno(), len(_LAST_LINE), end_offset) == _LAST_LINE:
                stack.pop_all()
                return _decode_facts(stream)
        return None

    def store_facts(self, key: str, unit: str, facts: Iterator[Fact]) -> Iterator[Fact]:
        """Yields `facts` while writing them. They are stored only if the iteration completes."""
        self._lease = self._lease or leases.acquire_directory_lease(self._directory)
        with (
            paths.replace_atomically(self._get_file(key, unit)) as temporary_path,
            open(temporary_path, "wb") as stream,
        ):
            while batch := list(itertools.islice(facts, _FACTS_PER_LINE)):
                stream.write(msgspec.json.encode([(fact.text, fact.source) for fact in batch]) + b"\n")
                yield from batch
            stream.write(_LAST_LINE)

    def remove_other_keys(self, keys: Collection[str]) -> None:
        """Removes the results of earlier versions of files, and of deleted files."""
        with contextlib.suppress(OSError):  # The directory can be missing or read-only.
            for name in os.listdir(self._directory):
                if name.endswith((".fact.jsonl", ".passage.jsonl")) and name.partition(".")[0] not in keys:
                    os.remove(os.path.join(self._directory, name))

    def _get_file(self, key: str, unit: str) -> str:
        return f"{self._directory}/{key}.{unit}.jsonl"


def _decode_facts(stream: IO[bytes]) -> Iterator[Fact]:
    with stream:
        try:
            for line in stream:
                yield from itertools.starmap(Fact, _DECODER.decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise HeadhunterError("the cached file is damaged", file=stream.name, hint="Delete it.") from error
