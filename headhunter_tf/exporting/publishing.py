"""Publishes a SavedModel as the next version in TF Serving's base path, and removes abandoned partial versions."""

import datetime
import os
import re
from pathlib import Path

from headhunter_tf.storage import paths
from headhunter_tf.storage.locks import hold_lock

_GRAPH_FILE = "saved_model.pb"
_LOCK_FILE = ".lock"
_TEMPORARY_VERSION = re.compile(rf"[0-9]+\.\w+{re.escape(paths.TEMPORARY_SUFFIX)}")
_PARTIAL_VERSION_ENTRY = re.compile(r"assets|assets\.extra|variables|fingerprint\.pb|.*\.partial")
# An object store has no lock that a killed process releases, so inactivity marks an upload as abandoned.
_UPLOAD_TIMEOUT = datetime.timedelta(hours=1)


def publish_version(staging_directory: Path, export_directory: str) -> str:
    """Copies `staging_directory` to the next version's directory, and returns that."""
    if not paths.is_local(export_directory):
        version_directory = _get_next_version_directory(export_directory)
        _remove_abandoned_uploads(export_directory)
        _copy_files(staging_directory, version_directory)
        return version_directory
    # A live export holds the lock for as long as its temporary directory exists.
    lock_file = paths.join(os.path.expanduser(export_directory), _LOCK_FILE)
    with hold_lock(lock_file, blocking=True):
        for name in filter(_TEMPORARY_VERSION.fullmatch, paths.list_directory(export_directory)):
            paths.remove_path(paths.join(export_directory, name))
        version_directory = _get_next_version_directory(export_directory)
        with paths.replace_atomically(version_directory) as temporary_directory:
            _copy_files(staging_directory, temporary_directory)
        paths.remove_path(lock_file)  # A waiting export notices that its file was unlinked, and locks a new one.
    return version_directory


def _get_next_version_directory(export_directory: str) -> str:
    versions = [int(name) for name in paths.list_directory(export_directory) if name.isdecimal()]
    return paths.join(export_directory, str(max(versions, default=0) + 1))


def _copy_files(source_directory: Path, target_directory: str) -> None:
    # A bucket cannot rename a directory. The server loads nothing without saved_model.pb, so that file is last.
    for file in sorted(filter(Path.is_file, source_directory.rglob("*")), key=lambda file: file.name == _GRAPH_FILE):
        paths.copy_file(str(file), paths.join(target_directory, file.relative_to(source_directory).as_posix()))


def _remove_abandoned_uploads(export_directory: str) -> None:
    deadline = datetime.datetime.now(datetime.UTC) - _UPLOAD_TIMEOUT
    for version in filter(str.isdecimal, paths.list_directory(export_directory)):
        directory = paths.join(export_directory, version)
        if all(map(_PARTIAL_VERSION_ENTRY.fullmatch, paths.list_directory(directory))):
            filesystem, name = paths.resolve_filesystem(directory)
            if all(filesystem.modified(file) < deadline for file in filesystem.find(name)):
                paths.remove_path(directory)
