"""File operations on local paths and on any URL that fsspec supports, such as `gs://`. No TensorFlow.

Paths are strings, because `pathlib` collapses the two slashes of a URL.
"""

import contextlib
import gzip
import hashlib
import json
import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator
from typing import IO, Any, cast

import fsspec

from headhunter_tf.errors import HeadhunterError

TEMPORARY_SUFFIX = ".partial"

join = posixpath.join


def is_local(path: str) -> bool:
    return "://" not in path


def resolve_filesystem(path: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Returns the file system that holds `path`, and the path within it."""
    if is_local(path):
        return fsspec.filesystem("file"), os.path.abspath(os.path.expanduser(path))
    try:
        return fsspec.core.url_to_fs(path)
    except (ImportError, ValueError) as error:
        hint = 'For gs://, run: pip install ".[gcs]"'
        raise HeadhunterError(str(error), file=path, hint=hint) from error


def path_exists(path: str) -> bool:
    filesystem, name = resolve_filesystem(path)
    filesystem.invalidate_cache(name)
    return bool(filesystem.exists(name))


def is_directory(path: str) -> bool:
    filesystem, name = resolve_filesystem(path)
    return bool(filesystem.isdir(name))


def list_directory(path: str) -> list[str]:
    """Returns the sorted names in a directory; an empty list if it does not exist."""
    if not path_exists(path):
        return []
    filesystem, name = resolve_filesystem(path)
    return sorted(posixpath.basename(entry.rstrip("/")) for entry in filesystem.ls(name, detail=False))


def remove_path(path: str) -> None:
    """Removes a file or a directory tree, if it exists."""
    if path_exists(path):
        filesystem, name = resolve_filesystem(path)
        filesystem.rm(name, recursive=True)


def is_pipe_or_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _get_compression(path: str) -> str | None:
    return "gzip" if path.lower().endswith(".gz") else None


@contextlib.contextmanager
def open_for_reading(path: str) -> Iterator[IO[bytes]]:
    """Opens a binary stream, which is decompressed if `path` ends in `.gz`."""
    if is_pipe_or_device(path):
        raise HeadhunterError("a pipe cannot be read twice", file=path, hint="Save it to a file first.")
    filesystem, name = resolve_filesystem(path)
    try:
        stream = filesystem.open(name, "rb", compression=_get_compression(name))
    except OSError as error:
        raise HeadhunterError(error.strerror or "No such file", file=path) from error
    with stream:
        yield stream


@contextlib.contextmanager
def replace_atomically(path: str) -> Iterator[str]:
    """Yields a temporary path for a file or directory, and renames it to `path` unless the block raises."""
    if is_pipe_or_device(path):
        yield path
        return
    filesystem, name = resolve_filesystem(path)
    if is_local(path):
        name = os.path.realpath(name)  # Replace the target of a symbolic link, not the link.
    suffix = f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}"
    temporary_path = (name if is_local(path) else path) + suffix
    try:
        filesystem.makedirs(posixpath.dirname(name), exist_ok=True)
        yield temporary_path
        (os.replace if is_local(path) else filesystem.mv)(name + suffix, name)
    except OSError as error:
        raise HeadhunterError(f"cannot be written: {error.strerror or error}", file=path) from error
    finally:
        # Removal can race with a library's background thread. Its error must not replace the original one.
        with contextlib.suppress(OSError):
            remove_path(temporary_path)


@contextlib.contextmanager
def open_for_writing(path: str) -> Iterator[IO[bytes]]:
    """Opens a binary stream that replaces `path` atomically, and is compressed if `path` ends in `.gz`."""
    with replace_atomically(path) as temporary_path:
        filesystem, name = resolve_filesystem(temporary_path)
        with filesystem.open(name, "wb") as stream:
            with (
                gzip.GzipFile("", "wb", fileobj=stream)
                if _get_compression(path)
                else contextlib.nullcontext(stream) as out
            ):
                yield cast(IO[bytes], out)
            if os.path.isfile(name):
                stream.flush()
                os.fsync(stream.fileno())


def copy_file(source: str, target: str) -> None:
    with open_for_reading(source) as reader, open_for_writing(target) as writer:
        shutil.copyfileobj(reader, writer, 1 << 20)


def read_bytes(path: str) -> bytes:
    with open_for_reading(path) as stream:
        return stream.read()


def write_bytes(path: str, content: bytes) -> None:
    with open_for_writing(path) as stream:
        stream.write(content)


def read_json(path: str) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise HeadhunterError(f"not valid JSON: {error}", file=path) from error


def write_json(path: str, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=2).encode() + b"\n")


def compute_sha256(path: str) -> str:
    """Returns the checksum of the stored bytes, without decompression."""
    filesystem, name = resolve_filesystem(path)
    try:
        with filesystem.open(name, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise HeadhunterError(error.strerror or "No such file", file=path) from error


def compute_fingerprint(*parts: Any) -> str:
    """Returns a short hash of JSON values, for use as a cache key."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
