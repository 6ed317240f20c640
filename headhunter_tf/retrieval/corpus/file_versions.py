"""Detects changes to files from their metadata, without reading them."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from headhunter_tf.storage import paths

_REMOTE_VERSION_KEYS = ("generation", "ETag", "etag", "mtime", "created")


class FileVersion(NamedTuple):
    byte_count: int
    modification_id: object
    """The modification time, or an object store's version."""
    metadata_id: object = None
    """Also changes with the file's permissions, and when a copy preserves the modification time."""

    def has_same_content(self, other: "FileVersion") -> bool:
        return self[:2] == other[:2]


MISSING_VERSION = FileVersion(-1, None)


def read_file_version(path: str) -> FileVersion:
    try:
        if paths.is_local(path):
            status = os.stat(os.path.expanduser(path))
            return FileVersion(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        filesystem, name = paths.resolve_filesystem(path)
        return _convert_remote_info(filesystem.info(name))
    except OSError:
        return MISSING_VERSION


def read_tree_versions(path: str, is_ignored: Callable[[str], bool]) -> dict[str, FileVersion]:
    """Returns the version of the file `path`, or of each file below it. `is_ignored` receives base names."""
    filesystem, root = paths.resolve_filesystem(path)
    filesystem.invalidate_cache()
    if not filesystem.isdir(root):
        return {root: read_file_version(path)}
    if not paths.is_local(path):
        return {name: _convert_remote_info(info) for name, info in filesystem.find(root, detail=True).items()}
    versions: dict[str, FileVersion] = {}
    for directory, directory_names, file_names in os.walk(root):  # Several times faster than `filesystem.find`.
        directory_names[:] = [name for name in directory_names if not is_ignored(name)]
        file_paths = [f"{directory}/{name}" for name in file_names if not is_ignored(name)]
        versions |= {file_path: read_file_version(file_path) for file_path in file_paths}
    return versions


def _convert_remote_info(info: Mapping[str, Any]) -> FileVersion:
    return FileVersion(info["size"] or 0, next((info[key] for key in _REMOTE_VERSION_KEYS if key in info), None))
