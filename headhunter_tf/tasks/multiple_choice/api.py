"""The Python API of multiple choice."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from headhunter_tf.config.answering import DEFAULT_MODEL, AnswerSettings
from headhunter_tf.data.checks import validate_question
from headhunter_tf.data.column_mapping import ColumnSpec
from headhunter_tf.data.question import Question
from headhunter_tf.data.readers import read_questions
from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.pretrained import read_checkpoint_config
from headhunter_tf.storage.run_directory import is_run_path
from headhunter_tf.tasks.multiple_choice import metrics
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.pipeline import TrainedPipeline
from headhunter_tf.tasks.multiple_choice.pretrained.pipeline import PretrainedPipeline
from headhunter_tf.tasks.trained_model import Path, RetrieverFactory, TrainedModel

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule


class MultipleChoiceModel(TrainedModel):
    """A multiple-choice model with its retriever: a trained run, or a pretrained T5."""

    task = "multiple_choice"
    default_model = DEFAULT_MODEL

    def __init__(self, settings: AnswerSettings, open_passages: RetrieverFactory | None = None) -> None:
        super().__init__(settings, open_passages)
        self._pipeline: TrainedPipeline | PretrainedPipeline
        # The default is known to be a T5, so a client of its server needs no request to the hub.
        is_run = is_run_path(settings.model)
        checkpoint = None if is_run or settings.model == DEFAULT_MODEL else read_checkpoint_config(settings.model)
        if checkpoint and isinstance(checkpoint.config, EncoderConfig):
            self._pipeline = TrainedPipeline.from_checkpoint(checkpoint, settings, self._call_signature)
        elif is_run:
            self._pipeline = TrainedPipeline(*self._open_run(), settings, self._call_signature)
        else:
            self._pipeline = PretrainedPipeline(settings, self._call_signature, self._open_passages)
        self.output_names, self.retriever = self._pipeline.output_names, self._pipeline.retriever

    @staticmethod
    def read_questions(questions: Path | Iterable[Question], columns: ColumnSpec | None = None) -> Iterator[Question]:
        if isinstance(questions, str | os.PathLike):
            return read_questions(os.fspath(questions), columns)
        return map(validate_question, questions)

    def predict(self, questions: Path | Iterable[Question], columns: ColumnSpec | None = None) -> Iterator[Answer]:
        """Yields the answers in order. An option keeps the facts that it has."""
        settings, remaining = self._settings, self.read_questions(questions, columns)
        provenance = self.create_provenance(questions)
        while chunk := list(itertools.islice(remaining, self._pipeline.questions_per_call)):
            for answer in self._pipeline.answer_questions(chunk):
                abstains = answer.confidence < (settings.min_confidence or 0)
                abstains |= settings.require_support and not answer.supported
                prediction = None if abstains else answer.prediction
                yield dataclasses.replace(answer, prediction=prediction, provenance=provenance)

    @staticmethod
    def compute_metrics(answers: Iterable[Answer]) -> dict[str, Any]:
        return metrics.compute_metrics(answers)

    def create_serving_module(self, precision: str, use_gpu: bool = False) -> "ServingModule":
        return self._pipeline.create_serving_module(precision, use_gpu)
