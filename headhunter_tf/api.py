"""The Python API. Keyword arguments have the names of the command line's flags."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from headhunter_tf import runtime
from headhunter_tf.augmentation.augment import augment
from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.config.common import RetrieveSettings
from headhunter_tf.config.training import TrainSettings, TuneSettings
from headhunter_tf.data.column_mapping import ColumnSpec, convert_to_flags
from headhunter_tf.data.passages import read_squad
from headhunter_tf.data.question import Question
from headhunter_tf.data.readers import read_questions
from headhunter_tf.inference.retrieval_models import create_search_config
from headhunter_tf.reports.page import write_report_page
from headhunter_tf.retrieval.corpus_retriever import attach_facts, open_retriever
from headhunter_tf.storage.output_checks import check_outputs
from headhunter_tf.tasks import registry
from headhunter_tf.tasks.extractive_qa.api import Reader, score
from headhunter_tf.tasks.mixed_formatting import get_formatter
from headhunter_tf.tasks.multiple_choice.api import MultipleChoiceModel
from headhunter_tf.tasks.router import Headhunter
from headhunter_tf.tasks.trained_model import Path

if TYPE_CHECKING:
    from headhunter_tf.tuning.search import SearchResult

__all__ = ["Headhunter", "Reader", "augment", "read_questions", "read_squad", "score"]


def train(*, columns: ColumnSpec | None = None, **flags: Any) -> dict[str, Any]:
    """Trains or resumes a run, and returns its dev metrics and, as `model`, its directory.

    `flags` are the fields of `TrainSettings`. A finished run is left unchanged.
    """
    settings = TrainSettings.from_flags(**flags | convert_to_flags(columns))
    runtime.configure_tensorflow()
    inputs = registry.get_task_for_training(settings).inputs_class(settings)

    from headhunter_tf.training.devices import find_devices
    from headhunter_tf.training.fit import run_training_job

    devices = find_devices(settings.tpu)
    metrics = run_training_job(inputs.create_job(settings, devices.replica_count), devices)
    return {"model": settings.run_directory, **metrics}


def tune(*, columns: ColumnSpec | None = None, **flags: Any) -> "SearchResult | None":
    """Starts or resumes a search; a worker returns None. `flags` are the fields of `TuneSettings`."""
    settings = TuneSettings.from_flags(**flags | convert_to_flags(columns))
    runtime.configure_tensorflow()
    from headhunter_tf.tuning.search import Search

    return Search(settings).run()


def retrieve(
    questions: Path | Iterable[Question], *, columns: ColumnSpec | None = None, **flags: Any
) -> Iterator[Question]:
    """Yields `questions` with each option's facts. `flags` are the fields of `RetrieveSettings`.

    `corpus` replaces the facts stored in a file, but not those of `Question` objects.
    """
    settings = RetrieveSettings.from_flags(**flags)
    retriever = open_retriever(settings, search=create_search_config(settings))
    return attach_facts(
        *(MultipleChoiceModel.read_questions(questions, columns), retriever, settings.cs_len, settings.cs_mode),
        replace_facts=bool(settings.corpus) and isinstance(questions, str | os.PathLike),
    )


def load(model: Path = DEFAULT_MODEL, **flags: Any) -> Any:
    """Opens a reader as a `Reader`, and any other model as a `Headhunter`. `flags` are as for `Headhunter.load`."""
    is_reader = registry.get_task_for_model(os.fspath(model)) is registry.EXTRACTIVE_QA
    return Reader.load(model, **flags) if is_reader else Headhunter.load(model, **flags)


def write_report(answers: Iterable[Any], path: Path) -> None:
    """Writes one self-contained HTML page with the metrics, and every answer with its evidence."""
    answers = list(answers)
    for provenance in {answer.provenance for answer in answers}:
        check_outputs({"report": os.fspath(path)}, provenance)
    write_report_page(answers, get_formatter(map(registry.get_task_for_answer, answers)), os.fspath(path))
