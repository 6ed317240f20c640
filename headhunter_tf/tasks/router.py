"""Answers questions of both kinds, each with the model of its task."""

import dataclasses
import functools
import itertools
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, overload

from absl import logging

from headhunter_tf.config.answering import DEFAULT_MODEL, AnswerSettings
from headhunter_tf.data.checks import validate_question
from headhunter_tf.data.column_mapping import ColumnSpec
from headhunter_tf.data.passages import PassageQuestion, validate_passage_question
from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.readers import read_mixed_questions
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, remove_facts
from headhunter_tf.retrieval.corpus_watcher import CorpusWatcher, start_watcher
from headhunter_tf.storage import paths
from headhunter_tf.tasks import registry
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer
from headhunter_tf.tasks.extractive_qa.api import check_has_passage
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.registry import Task
from headhunter_tf.tasks.trained_model import Path, TrainedModel, open_passage_retriever

AnyQuestion = Question | PassageQuestion
_QUESTIONS_PER_CHUNK = 128


def create_question(
    text: str, options: Sequence[str] | None = None, context: str = "", concept: str = ""
) -> AnyQuestion:
    """Returns a multiple-choice question, or an open one if there are no `options`."""
    if isinstance(options, str):
        raise HeadhunterError("options must be a list of strings, not one string")
    if options is not None and len(options):
        return Question(text, tuple(map(Option, options)), context=context, concept=concept)
    if concept:
        raise HeadhunterError("--concept is for multiple choice, and this question has no options")
    return PassageQuestion(text, context)


class Headhunter:
    """Answers multiple-choice and open questions from a corpus. Thread-safe.

    `model` answers the questions of its kind, and the other kind's default model answers the rest. A model's weights
    are downloaded and loaded when its first question arrives.
    """

    def __init__(self, settings: AnswerSettings) -> None:
        self._settings = settings
        self.task = registry.get_task_for_model(settings.model)
        """The task of `settings.model`."""
        self._lock = threading.Lock()
        self._models: dict[Task, TrainedModel] = {}
        self._passage_retriever: CorpusRetriever | None = None
        self._get_model(self.task)  # Reports an invalid run, corpus or flag now.

    @classmethod
    def load(cls, model: Path = DEFAULT_MODEL, **flags: Any) -> Self:
        """Opens `model`. `flags` are the other fields of `AnswerSettings`, such as `corpus` or `server`."""
        return cls(AnswerSettings.from_flags(model=model, **flags))

    @overload
    def ask(self, question: str, *, context: str = "") -> PassageAnswer: ...
    @overload
    def ask(self, question: str, options: Sequence[str], *, context: str = "", concept: str = "") -> Any: ...
    def ask(self, question: str, options: Sequence[str] | None = None, *, context: str = "", concept: str = "") -> Any:
        """Answers one question: with an `Answer` if it has `options`, and otherwise with a `PassageAnswer`."""
        return next(self.predict([create_question(question, options, context, concept)]))

    def predict(self, questions: Path | Iterable[AnyQuestion], columns: ColumnSpec | None = None) -> Iterator[Any]:
        """Yields the answers to questions of both kinds in order, as they are computed. Each model reads in batches."""
        remaining = self.read_questions(questions, columns)
        while chunk := list(itertools.islice(remaining, _QUESTIONS_PER_CHUNK)):
            tasks, groups = list(map(registry.get_task_for_question, chunk)), defaultdict(list)
            for task, question in zip(tasks, chunk, strict=True):
                groups[task].append(question)
            answers = {task: self._get_model(task).predict(group) for task, group in groups.items()}
            provenances = {task: self._get_model(task).create_provenance(questions) for task in groups}
            for task in tasks:
                yield dataclasses.replace(next(answers[task]), provenance=provenances[task])

    def evaluate(self, questions: Path | Iterable[AnyQuestion], columns: ColumnSpec | None = None) -> dict[str, Any]:
        """Returns the metrics that `headhunter evaluate` prints."""
        return self.compute_metrics(self.predict(questions, columns))

    def compute_metrics(self, answers: Iterable[Answer | PassageAnswer]) -> dict[str, Any]:
        """Returns the metrics of `answers`. If they are of both kinds, each kind's are under its name."""
        open_answers, choice_count = [], 0

        # The multiple-choice metrics take constant memory, so those answers are streamed rather than collected.
        def iter_choice_answers() -> Iterator[Answer]:
            nonlocal choice_count
            for answer in answers:
                if isinstance(answer, PassageAnswer):
                    open_answers.append(answer)
                else:
                    choice_count += 1
                    yield answer

        choice_task, open_task = registry.MULTIPLE_CHOICE, registry.EXTRACTIVE_QA
        choice_metrics = choice_task.model_class.compute_metrics(iter_choice_answers())
        open_metrics = open_task.model_class.compute_metrics(open_answers)
        if choice_count and open_answers:
            return {choice_task.kind: choice_metrics, open_task.kind: open_metrics}
        return choice_metrics if choice_count or (not open_answers and self.task is choice_task) else open_metrics

    def watch_corpus(self) -> CorpusWatcher | None:
        """Starts to apply changes to the files of `corpus` in the background. Returns None if the index is fixed."""
        if not self._settings.corpus:
            return None
        # This opens the shared passage index now, because a file may be broken when an open question arrives.
        return start_watcher([self._get_model(task).retriever for task in (self.task, registry.EXTRACTIVE_QA)])

    def export(self, export_dir: Path, **flags: Any) -> str:
        """Writes the next version for TF Serving, verifies it in a new process, and returns its directory.

        The default model's export includes the default reader, under the base path `export_dir/open`.
        """
        version_directory = self._get_model(self.task).export(export_dir, **flags)
        if self._settings.model == DEFAULT_MODEL:
            task = registry.EXTRACTIVE_QA
            reader_directory = self._get_model(task).export(paths.join(os.fspath(export_dir), task.kind), **flags)
            logging.info("The reader of open questions is in %s", reader_directory)
        return version_directory

    def read_questions(
        self, questions: Path | Iterable[AnyQuestion], columns: ColumnSpec | None = None
    ) -> Iterator[AnyQuestion]:
        """Yields the validated questions. `corpus` replaces a file's stored facts and SQuAD paragraphs."""
        is_file, has_corpus = isinstance(questions, str | os.PathLike), bool(self._settings.corpus)
        if isinstance(questions, str | os.PathLike):
            questions = read_mixed_questions(os.fspath(questions), columns, keep_paragraphs=not has_corpus)
        for question in questions:
            if isinstance(question, PassageQuestion):
                yield check_has_passage(validate_passage_question(question, allow_open=True), has_corpus)
            elif is_file:
                yield remove_facts(question) if has_corpus else question
            else:
                yield validate_question(question)

    def check_model_is_used(self, tasks: Iterable[Task]) -> None:
        """Raises if `model` was chosen, but answers none of the questions, whose tasks are `tasks`."""
        if self._settings.model != DEFAULT_MODEL and self.task not in tasks:
            cause = f"--model={self._settings.model} answers only {self.task.question_description}"
            raise HeadhunterError(cause, hint="Omit --model to answer with the default model.")

    def get_default_format(self, formatter: AnswerFormatter) -> str:
        """Returns the format of `predict`'s output. A submission would omit the sources of answers from a corpus."""
        is_own_task = formatter is self.task.formatter
        return formatter.default_format if is_own_task and not self._settings.corpus else "jsonl"

    def _get_model(self, task: Task) -> TrainedModel:
        with self._lock:
            if task not in self._models:
                settings = self._settings if task is self.task else self._create_default_settings(task)
                self._models[task] = task.model_class(settings, functools.partial(self._open_passages, settings))
            return self._models[task]

    def _open_passages(self, settings: AnswerSettings) -> CorpusRetriever | None:
        """The models share the retriever of the first that reads passages, whose export has the embedding model."""
        self._passage_retriever = self._passage_retriever or open_passage_retriever(settings)
        return self._passage_retriever

    def _create_default_settings(self, task: Task) -> AnswerSettings:
        """Returns the settings of the default model of `task`, without those that describe another `model`."""
        settings, model = self._settings, task.model_class.default_model
        changes: dict[str, Any] = {"model": model, "cs_mode": None, "leave_one_out": False, "retrieved_file": ()}
        if settings.model != DEFAULT_MODEL:
            logging.warning("%s answers the %s, since %s cannot", model, task.question_description, settings.model)
            changes["cs_len"] = None
        if settings.server:
            changes["server_model_name"] = f"{settings.server_model_name}-{task.kind}"
        return dataclasses.replace(settings, **changes)
