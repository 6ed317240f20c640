"""Answers with a pretrained T5: selects each question's passages, and calls the signature. No TensorFlow."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.data.question import Fact, Question
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.storage.manifest import Json
from headhunter_tf.tasks.evidence import Evidence
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.pretrained import signature
from headhunter_tf.tasks.multiple_choice.pretrained.passage_selection import MAX_PASSAGES, select_passages
from headhunter_tf.tasks.trained_model import RetrieverFactory, SignatureFunction

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule


class PretrainedPipeline:
    output_names = signature.OUTPUT_NAMES
    questions_per_call = 32

    def __init__(
        self, settings: AnswerSettings, call_signature: SignatureFunction, open_passages: RetrieverFactory
    ) -> None:
        settings.reject_non_default(["cs_mode", "leave_one_out", "retrieved_file"], "needs a trained run as --model")
        self._model_name, self._call_signature = settings.model, call_signature
        self._max_passages = MAX_PASSAGES if settings.cs_len is None else settings.cs_len
        self.retriever = open_passages() if self._max_passages else None

    def create_serving_module(self, precision: str, use_gpu: bool) -> "ServingModule":
        checkpoint = load_pretrained_checkpoint(self._model_name, T5Config)
        from headhunter_tf.tasks.multiple_choice.pretrained.serving import PretrainedServingModule

        return PretrainedServingModule(checkpoint, precision, use_gpu)

    def answer_questions(self, questions: list[Question]) -> Iterator[Answer]:
        passages = select_passages(questions, self.retriever, self._max_passages)
        return map(
            _create_answer,
            questions,
            passages,
            self._call_signature(signature.encode_inputs(questions, passages), questions),
        )


def _create_answer(question: Question, passages: Sequence[Fact], outputs: Json) -> Answer:
    prediction, weights = outputs["prediction"], tuple(outputs["fact_weights"][0][: len(passages)])
    options = tuple(
        dataclasses.replace(option, facts=tuple(passages) if index == prediction else ())
        for index, option in enumerate(question.options)
    )
    evidence = None
    if passages and (line_index := outputs["evidence_line"]) >= 0:
        passage = passages[weights.index(max(weights))]
        lines = passage.text.split("\n")
        start = sum(len(line) + 1 for line in lines[:line_index])
        evidence = Evidence(passage.text, passage.source, start, start + len(lines[line_index]))
    return Answer(
        dataclasses.replace(question, options=options),
        prediction,
        tuple(outputs["probabilities"][: len(options)]),
        tuple(weights if index == prediction else () for index in range(len(options))),
        supported=outputs["support"] >= signature.SUPPORT_THRESHOLD,
        evidence=evidence,
        truncated=outputs["truncated"],
    )
