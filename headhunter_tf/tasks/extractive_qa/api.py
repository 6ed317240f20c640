"""The Python API of extractive question answering."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from headhunter_tf.config.answering import DEFAULT_READER, AnswerSettings
from headhunter_tf.data.column_mapping import ColumnSpec
from headhunter_tf.data.passages import PassageQuestion, Span, validate_passage_question
from headhunter_tf.data.readers import read_mixed_questions
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint, read_checkpoint_config
from headhunter_tf.storage.manifest import convert_stored
from headhunter_tf.storage.run_directory import is_run_path
from headhunter_tf.tasks.extractive_qa import corpus_reading, metrics, signature
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer
from headhunter_tf.tasks.extractive_qa.config import ReaderConfig
from headhunter_tf.tasks.trained_model import Path, RetrieverFactory, TrainedModel

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule

_QUESTIONS_PER_CALL = 512


class Reader(TrainedModel):
    """Extracts the answer from a passage or a corpus, or abstains: a trained run, or a checkpoint with a span head."""

    task = "extractive_qa"
    default_model = DEFAULT_READER
    output_names = signature.OUTPUT_NAMES

    def __init__(self, settings: AnswerSettings, open_passages: RetrieverFactory | None = None) -> None:
        super().__init__(settings, open_passages)
        self._stored_run = self._open_run() if is_run_path(settings.model) else None
        names = ["retrieved_file", "cs_mode", "leave_one_out"]
        settings.reject_non_default(names, "is for multiple choice, and this model is a reader")
        self._passage_count = corpus_reading.MAX_PASSAGES if settings.cs_len is None else settings.cs_len
        self.retriever = self._open_passages()

    @staticmethod
    def read_questions(
        questions: Path | Iterable[Any], columns: ColumnSpec | None = None, *, keep_paragraphs: bool = True
    ) -> Iterator[PassageQuestion]:
        if isinstance(questions, str | os.PathLike):
            questions = read_mixed_questions(os.fspath(questions), columns, keep_paragraphs=keep_paragraphs)
        for question in questions:
            if not isinstance(question, PassageQuestion):
                raise HeadhunterError("a reader answers only questions without options", hint="Use Headhunter.load.")
            yield validate_passage_question(question, allow_open=True)

    def ask(self, question: str, passage: str = "") -> PassageAnswer:
        """Answers one question from `passage`, the corpus or both."""
        return next(self.predict([PassageQuestion(question, passage)]))

    def predict(
        self, questions: Path | Iterable[PassageQuestion], columns: ColumnSpec | None = None
    ) -> Iterator[PassageAnswer]:
        """Yields the answers in order. `corpus` replaces the paragraphs of a SQuAD file."""
        retriever, provenance = self.retriever, self.create_provenance(questions)
        remaining = (
            check_has_passage(question, bool(retriever))
            for question in self.read_questions(questions, columns, keep_paragraphs=not retriever)
        )
        while chunk := list(itertools.islice(remaining, _QUESTIONS_PER_CALL)):
            if retriever:
                answers = corpus_reading.answer_from_corpus(chunk, retriever, self._passage_count, self._read_passages)
            else:
                answers = self._read_passages(chunk)
            for answer in answers:
                yield dataclasses.replace(answer, abstained=self._should_abstain(answer), provenance=provenance)

    @staticmethod
    def compute_metrics(answers: Iterable[PassageAnswer]) -> dict[str, Any]:
        return metrics.score_answers(answers)

    def create_serving_module(self, precision: str, use_gpu: bool = False) -> "ServingModule":
        from headhunter_tf.tasks.extractive_qa.serving import ReaderServingModule

        if self._stored_run:
            run, model_config = self._stored_run
            config = convert_stored(model_config, ReaderConfig, run.path)
            return ReaderServingModule.from_run(run, config, precision, use_gpu)
        if not has_span_head(self._settings.model):
            hint = "Train one with --task_name=squad and --origin_model."
            raise HeadhunterError("it has no span head", file=self._settings.model, hint=hint)
        return ReaderServingModule.from_checkpoint(load_pretrained_checkpoint(self._settings.model), precision, use_gpu)

    def _read_passages(self, questions: list[PassageQuestion]) -> list[PassageAnswer]:
        answers, rows = [], self._call_signature(signature.encode_inputs(questions), questions)
        for question, row in zip(questions, rows, strict=True):
            span, supported = Span(question.passage[row["start"] : row["end"]], row["start"]), bool(row["answer"])
            answers.append(PassageAnswer(question, span, row["confidence"], not supported, row["truncated"], supported))
        return answers

    def _should_abstain(self, answer: PassageAnswer) -> bool:
        threshold = self._settings.min_confidence
        if not answer.supported and (threshold is None or self._settings.require_support):
            return True
        return not answer.best.text or answer.confidence < (threshold or 0)


def has_span_head(checkpoint_name: str) -> bool:
    head = read_checkpoint_config(checkpoint_name).head
    return head is not None and head.kind == "question_answering"


def check_has_passage(question: PassageQuestion, has_corpus: bool) -> PassageQuestion:
    """Returns `question` unchanged, or raises if there is no text to answer it from."""
    if not has_corpus and not question.passage.strip():
        name = question.id or repr(question.text[:60])
        hint = "Give your documents as --corpus, or a passage as --context."
        raise HeadhunterError(
            f"question {name} has no options, the passage is empty, and there is no corpus", hint=hint
        )
    return question


def score(questions: Path | Iterable[PassageQuestion], predictions: Path | Mapping[str, str]) -> dict[str, Any]:
    """Scores any system's `predictions` by question id, as `Reader.evaluate` does. A missing one is wrong."""
    labelled = list(Reader.read_questions(questions))
    if not isinstance(predictions, Mapping):
        predictions = metrics.read_predictions(os.fspath(predictions))
    return metrics.score_predictions(labelled, predictions)
