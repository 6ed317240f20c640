"""Checks, before a command does any work, that its outputs cannot replace its inputs or each other."""

import itertools
import os
import posixpath
from collections.abc import Hashable, Iterator, Mapping, Sequence

from fsspec.implementations.local import LocalFileSystem

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

_QUESTION_SETTINGS = ("input", "train_file", "dev_file", "test_file")
INPUT_SETTINGS = (
    *_QUESTION_SETTINGS,
    *("predictions", "corpus", "retrieved_file", "word_vectors", "model", "origin_model", "flagfile"),
)
"""The settings that name files or directories to read."""


def check_outputs(outputs: Mapping[str, str | None], settings: object, *, are_directories: bool = False) -> None:
    """Raises if one of `outputs`, by flag name, is or is inside another one, or an input that `settings` names."""
    # A device such as /dev/null is written in place, so it replaces nothing.
    output_paths = {name: path for name, path in outputs.items() if path and not paths.is_pipe_or_device(path)}
    for name, path in output_paths.items():
        if not are_directories and paths.is_directory(path):
            raise HeadhunterError(f"--{name} must be a file, but this is a directory", file=path)
        other_outputs = [(other_name, other) for other_name, other in output_paths.items() if other_name != name]
        own_identities = _identify_path(path)
        enclosing_identities = set(itertools.chain(*map(_identify_path, _iter_ancestors(path))))
        for other_name, other in [*_iter_inputs(settings), *other_outputs]:
            if own_identities & _identify_path(other):
                cause = f"--{name} and --{other_name} are the same path, so it will not be overwritten"
            elif not (own_identities | enclosing_identities).isdisjoint(_iter_content_identities(other)):
                cause = f"--{name} is inside --{other_name}={other}, which must not be modified"
            else:
                continue
            raise HeadhunterError(cause, file=path, hint=f"Choose another --{name}.")


def check_cache_directory(cache_directory: str, corpus_paths: Sequence[str]) -> None:
    """Raises if the files of `cache_directory` would become part of a corpus, which omits only hidden entries."""
    for corpus_path in corpus_paths:
        relative_path = posixpath.relpath(_resolve_path(cache_directory), _resolve_path(corpus_path))
        if relative_path == "." or not any(part.startswith(".") for part in relative_path.split("/")):
            cause = f"--cache_dir is inside --corpus={corpus_path}, which must not be modified"
            raise HeadhunterError(cause, file=cache_directory, hint="Choose another --cache_dir.")


def get_label_path(question_path: str) -> str:
    """Returns the file that can hold the answers of `question_path`, as in PIQA. It is an input that no flag names."""
    return posixpath.splitext(question_path.removesuffix(".gz"))[0] + "-labels.lst"


def _iter_inputs(settings: object) -> Iterator[tuple[str, str]]:
    for name in INPUT_SETTINGS:
        value: str | Sequence[str] = getattr(settings, name, None) or ()
        for path in [value] if isinstance(value, str) else value:
            yield name, path
            if name in _QUESTION_SETTINGS and paths.path_exists(label_path := get_label_path(path)):
                yield f"{name}'s label file", label_path


def _resolve_path(path: str) -> str:
    """Returns one spelling of `path`: a local path without symbolic links, or a normalized URL."""
    filesystem, name = paths.resolve_filesystem(path)
    if isinstance(filesystem, LocalFileSystem):
        return os.path.realpath(name)
    return str(filesystem.unstrip_protocol(posixpath.normpath(name)))


def _iter_ancestors(path: str) -> Iterator[str]:
    protocol, separator, name = _resolve_path(path).rpartition("://")
    while (parent := posixpath.dirname(name)) not in ("", name):
        name = parent
        yield protocol + separator + name


def _identify_path(path: str) -> set[Hashable]:
    """Returns the resolved path, and the inode of an existing local file, which hard links share."""
    resolved_path = _resolve_path(path)
    if not os.path.exists(resolved_path):
        return {resolved_path}
    status = os.stat(resolved_path)
    return {resolved_path, (status.st_dev, status.st_ino)}


def _iter_content_identities(path: str) -> Iterator[Hashable]:
    """Identifies `path` and the entries below it, since a link in a directory can point outside it."""
    yield from _identify_path(path)
    for directory, directory_names, file_names in os.walk(_resolve_path(path)):
        for name in (*directory_names, *file_names):
            yield from _identify_path(os.path.join(directory, name))
