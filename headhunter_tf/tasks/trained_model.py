"""What the models of all tasks share: loading a run, running its signature locally or remotely, and export."""

import abc
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from absl import logging

from headhunter_tf import runtime
from headhunter_tf.config.answering import AnswerSettings, ExportSettings
from headhunter_tf.data.column_mapping import ColumnSpec
from headhunter_tf.errors import STATUS_OK, HeadhunterError
from headhunter_tf.inference.retrieval_models import create_retrieval_modules, create_search_config
from headhunter_tf.reports.formatter import Provenance
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, open_retriever
from headhunter_tf.retrieval.corpus_watcher import CorpusWatcher, start_watcher
from headhunter_tf.storage.manifest import Json
from headhunter_tf.storage.output_checks import check_outputs
from headhunter_tf.storage.run_directory import RunDirectory

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule

Path = str | os.PathLike[str]
Columns = Mapping[str, Sequence[Any]]
"""The inputs or outputs of a serving signature, with one Python value per question."""
SignatureFunction = Callable[[Columns, Sequence[Any]], list[Json]]
RetrieverFactory = Callable[[], CorpusRetriever | None]

# Importing TensorFlow and transformers, which load their submodules lazily, is not thread-safe.
_LOADING_LOCK = threading.Lock()


def open_passage_retriever(settings: AnswerSettings) -> CorpusRetriever | None:
    return open_retriever(settings, "passage", search=create_search_config(settings))


class TrainedModel(abc.ABC):
    """Thread-safe. It imports TensorFlow when it first answers, and never if it calls a server."""

    task: ClassVar[str]
    default_model: ClassVar[str]
    output_names: tuple[str, ...]
    retriever: CorpusRetriever | None

    def __init__(self, settings: AnswerSettings, open_passages: RetrieverFactory | None = None) -> None:
        """`open_passages` opens the passage index of `settings.corpus`, so that models can share one."""
        self._settings = settings
        self._open_passages = open_passages or functools.partial(open_passage_retriever, settings)
        self._predictor_lock = threading.Lock()
        self._predictor: Callable[[Columns], Columns] | None = None

    @classmethod
    def load(cls, model: Path | None = None, **flags: Any) -> Self:
        """Opens `model`. `flags` are the other fields of `AnswerSettings`, such as `corpus` or `server`."""
        return cls(AnswerSettings.from_flags(model=cls.default_model if model is None else model, **flags))

    @staticmethod
    @abc.abstractmethod
    def read_questions(questions: Path | Iterable[Any], columns: ColumnSpec | None = None) -> Iterator[Any]:
        """Yields the validated questions of a file or an iterable. `columns` assigns a file's columns to fields."""

    @abc.abstractmethod
    def predict(self, questions: Path | Iterable[Any], columns: ColumnSpec | None = None) -> Iterator[Any]:
        """Yields the answers in order as they are computed, so memory does not grow with their number."""

    @staticmethod
    @abc.abstractmethod
    def compute_metrics(answers: Iterable[Any]) -> dict[str, Any]: ...

    @abc.abstractmethod
    def create_serving_module(self, precision: str, use_gpu: bool = False) -> "ServingModule": ...

    def evaluate(self, questions: Path | Iterable[Any], columns: ColumnSpec | None = None) -> dict[str, Any]:
        """Returns the metrics that `headhunter evaluate` prints."""
        return self.compute_metrics(self.predict(questions, columns))

    def watch_corpus(self) -> CorpusWatcher | None:
        """Starts to apply changes to the files of `corpus` in the background. Returns None if the index is fixed."""
        return start_watcher([self.retriever])

    def export(self, export_dir: Path, **flags: Any) -> str:
        """Writes the next version for TF Serving, verifies it in a new process, and returns its directory."""
        settings = ExportSettings.from_flags(export_dir=export_dir, **flags)
        check_outputs({"export_dir": settings.export_dir}, self._settings, are_directories=True)
        runtime.configure_tensorflow()
        import tensorflow as tf

        from headhunter_tf.exporting.export import export_saved_model

        with tf.device("CPU"):
            module = self.create_serving_module(settings.precision)
            reads_passages = module.export_metadata.get("evidence") == "passages"
            retrieval_modules = create_retrieval_modules(self._settings, reads_passages)
        return export_saved_model(module, settings.export_dir, settings.precision, retrieval_modules)

    def create_provenance(self, questions: Path | Iterable[Any]) -> Provenance:
        input_path = os.fspath(questions) if isinstance(questions, str | os.PathLike) else ""
        return Provenance(self._settings.model, tuple(self._settings.corpus), input_path)

    def _open_run(self) -> tuple[RunDirectory, Json]:
        """Returns the run directory and its model config."""
        run = RunDirectory(self._settings.model)
        if (manifest := run.read_manifest()).task != self.task:
            cause = f"the task of this run is {manifest.task}, not {self.task}"
            raise HeadhunterError(cause, file=run.path, hint="Use headhunter_tf.load.")
        if run.has_model() and not run.read_final_metrics():
            logging.warning("%s is an unfinished run; its best model so far is used", run.path)
        return run, manifest.model

    def _call_signature(self, inputs: Columns, questions: Sequence[Any]) -> list[Json]:
        """Returns the outputs for each of `questions`, which `inputs` encodes. A rejected row raises."""
        with self._predictor_lock:
            if self._predictor is None:
                with _LOADING_LOCK:
                    self._predictor = self._create_predictor()
        outputs = self._predictor(inputs)
        rows = [dict(zip(outputs, values, strict=True)) for values in zip(*outputs.values(), strict=True)]
        truncated_names = []
        for question, row in zip(questions, rows, strict=True):
            name = question.id or repr(question.text[:60])
            if row["status"] != STATUS_OK:
                raise HeadhunterError(f"question {name} was rejected: {row['status']}")
            # An export of release 0.5 does not report truncation.
            row["truncated"] = bool(row["truncated"]) if "truncated" in row else None
            truncated_names += [name] if row["truncated"] else []
        if truncated_names:
            message = "Text was truncated to the model's token budget in %d of %d questions, first in %s"
            logging.warning(message, len(truncated_names), len(rows), truncated_names[0])
        return rows

    def _create_predictor(self) -> Callable[[Columns], Columns]:
        settings = self._settings
        if settings.server:
            from headhunter_tf.inference.client.remote import RemotePredictor

            name, timeout = settings.server_model_name, settings.server_timeout
            return RemotePredictor(settings.server, model_name=name, timeout=timeout, output_names=self.output_names)
        runtime.configure_tensorflow()
        import tensorflow as tf

        from headhunter_tf.inference.local import LocalPredictor

        use_gpu = bool(tf.config.get_visible_devices("GPU"))
        return LocalPredictor(self.create_serving_module(runtime.resolve_precision(settings.precision), use_gpu))
