"""A run directory: all that is needed to resume training, and to answer on another machine. No TensorFlow.

run.json          the manifest
vocabulary.json   the subword vocabulary, which BiDAF may lack
words.json        the words that BiDAF has vectors for
knowledge/        the index, or its address
best.safetensors  the weights with the best dev metrics, and those metrics
checkpoints/      the latest weights and optimizer state
logs/             TensorBoard events
metrics.json      written last, so it marks the run as finished
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import safetensors.numpy

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import migrations, paths
from headhunter_tf.storage.job_directory import JobDirectory, JobManifest
from headhunter_tf.storage.manifest import Json, ManifestFile
from headhunter_tf.storage.tensors import LazyTensors, open_safetensors

RUN_MANIFEST = ManifestFile("run.json", [migrations.migrate_run_v1])
INDEX_DIRECTORY, VOCABULARY_FILE, WORDS_FILE = _ASSETS = ("knowledge", "vocabulary.json", "words.json")
_METRICS_FILE = "metrics.json"
_METRICS_TENSOR = "metrics"


def is_run_path(model: str) -> bool:
    """Returns whether `model` denotes a run directory, existing or not, rather than a checkpoint or a hub name."""
    if not paths.is_local(model) or RUN_MANIFEST.exists_in(model):
        return True
    if paths.path_exists(model):
        return not paths.path_exists(paths.join(model, "config.json"))
    # A misspelled path such as runs/mien has the form of a hub name, but must not be sent to the hub.
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?", model)
    return not match or (match[1] not in ("google", "deepset") and paths.is_directory(match[1]))


class RunDirectory(JobDirectory):
    def __init__(self, path: str, manifest_file: ManifestFile = RUN_MANIFEST) -> None:
        super().__init__(path, manifest_file)
        self.checkpoint_directory = self.get_path("checkpoints")
        self.log_directory = self.get_path("logs")
        self.model_file = self.get_path("best.safetensors")

    def has_model(self) -> bool:
        return paths.path_exists(self.model_file)

    def has_progress(self) -> bool:
        return self.has_model() or "checkpoint" in paths.list_directory(self.checkpoint_directory)

    def read_final_metrics(self) -> Json | None:
        """Returns the metrics of a finished run, or None."""
        file = self.get_path(_METRICS_FILE)
        return paths.read_json(file) if paths.path_exists(file) and self.has_model() else None

    def mark_finished(self, metrics: Json) -> None:
        paths.write_json(self.get_path(_METRICS_FILE), metrics)

    @contextlib.contextmanager
    def open_best_model(self) -> Iterator[tuple[Mapping[str, np.ndarray], Json]]:
        """Yields the best model's weights, which are read on access, and its dev metrics."""
        if not self.has_model():
            hint = "Run its train command again to resume it."
            raise HeadhunterError("this run has not saved a model yet", file=self.path, hint=hint)
        with open_safetensors([self.model_file]) as tensors:
            weights = LazyTensors({name: read for name, read in tensors.readers.items() if name != _METRICS_TENSOR})
            yield weights, json.loads(tensors[_METRICS_TENSOR].tobytes())

    def read_best_metrics(self) -> Json:
        with self.open_best_model() as (_, metrics):
            return metrics

    def save_best_model(self, weights: Mapping[str, np.ndarray], metrics: Json) -> None:
        tensors = {name: np.ascontiguousarray(value) for name, value in weights.items()}
        # One file, so that a crash cannot pair one model's weights with another's temperature.
        tensors[_METRICS_TENSOR] = np.frombuffer(json.dumps(metrics).encode(), np.uint8)
        self.check_lock()
        paths.write_bytes(self.model_file, safetensors.numpy.save(tensors))

    def delete_model(self) -> None:
        """Deletes weights, checkpoints and assets, and keeps the manifest, metrics and logs."""
        for path in (self.checkpoint_directory, self.model_file, *map(self.get_path, _ASSETS)):
            paths.remove_path(path)

    @contextlib.contextmanager
    def open_for_training(self, manifest: JobManifest, save_assets: Callable[["RunDirectory"], None]) -> Iterator[None]:
        """Locks the directory, and initializes it if it has no progress."""
        with self.hold_lock():
            self.check_compatible(manifest)
            is_new = not self.has_progress()
            for name in paths.list_directory(self.path):
                if name.endswith(paths.TEMPORARY_SUFFIX) or (is_new and name in (*_ASSETS, "logs", _METRICS_FILE)):
                    paths.remove_path(self.get_path(name))
            # A resumed run moves to the latest version, so that an older release rejects its new checkpoints.
            self.write_manifest(manifest if is_new else self.read_manifest())
            if is_new:
                save_assets(self)
            yield
