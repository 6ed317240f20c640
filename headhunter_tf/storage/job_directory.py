"""The output directory of a resumable job: a training run or a search."""

import contextlib
import os
from collections.abc import Callable, Iterator

import msgspec
from msgspec import field

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths
from headhunter_tf.storage.locks import hold_lock
from headhunter_tf.storage.manifest import Json, ManifestFile, convert_stored

_LOCK_FILE = ".lock"
_CONFLICT_HINT = "Choose another --save_model_name, or delete the directory."


class JobManifest(msgspec.Struct, frozen=True, kw_only=True):
    task: str = field(name="task")
    model: Json = field(name="model", default_factory=dict)
    """The task's model config."""
    identity: Json = field(name="identity")
    """The values that a command must match to resume the job."""
    defaults: Json = field(name="defaults", default_factory=dict)
    """The defaults that the job was created with. They apply when it resumes, whatever the release."""
    settings: Json = field(name="settings", default_factory=dict)
    """The settings of the first command, for reference."""


class JobDirectory:
    def __init__(self, path: str, manifest_file: ManifestFile) -> None:
        self.path = os.path.expanduser(path)
        self.manifest_file = manifest_file
        self.check_lock: Callable[[], None] = lambda: None
        """Raises if another process has taken the lock. Call it before each save."""

    def get_path(self, name: str) -> str:
        return paths.join(self.path, name)

    def has_progress(self) -> bool:
        """Returns whether the directory holds work that another job must not overwrite."""
        return self.manifest_file.exists_in(self.path)

    def read_manifest(self) -> JobManifest:
        if not self.manifest_file.exists_in(self.path):
            hint = "Give a directory that train wrote: <output_dir>/<save_model_name>."
            raise HeadhunterError("this is not a run directory", file=self.path, hint=hint)
        file = self.get_path(self.manifest_file.name)
        return convert_stored(self.manifest_file.read(self.path), JobManifest, file)

    def write_manifest(self, manifest: JobManifest) -> None:
        self.manifest_file.write(self.path, msgspec.to_builtins(manifest))

    def read_defaults(self) -> Json:
        return self.read_manifest().defaults if self.has_progress() and self.manifest_file.exists_in(self.path) else {}

    def check_compatible(self, manifest: JobManifest) -> None:
        """Raises unless the directory is empty, holds the job of `manifest`, or holds a job without progress."""
        names = paths.list_directory(self.path)
        if self.manifest_file.name not in names:
            if any(name != _LOCK_FILE and not name.endswith(paths.TEMPORARY_SUFFIX) for name in names):
                raise HeadhunterError("this directory holds other files", file=self.path, hint=_CONFLICT_HINT)
            return
        stored = self.read_manifest()
        differences = [
            name if isinstance(value, dict) else f"{name} ({stored.identity.get(name)}, now {value})"
            for name, value in manifest.identity.items()
            if stored.identity.get(name) != value
        ]
        if stored.task != manifest.task:
            differences = [f"task ({stored.task}, now {manifest.task})"]
        if differences and self.has_progress():
            job_type = self.manifest_file.name.removesuffix(".json")
            cause = f"this directory holds a {job_type} with another {', '.join(differences)}"
            raise HeadhunterError(cause, file=self.path, hint=_CONFLICT_HINT)

    @contextlib.contextmanager
    def hold_lock(self) -> Iterator[None]:
        with hold_lock(self.get_path(_LOCK_FILE), blocking=False) as self.check_lock:
            yield
