"""Answers with a run or an encoder checkpoint: retrieves each option's facts and calls the signature. No TensorFlow."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import msgspec

from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.common import ANY_MATCH
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.references import expand_option_references
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.inference.retrieval_models import create_search_config
from headhunter_tf.modeling.pretrained import CheckpointConfig, load_pretrained_checkpoint
from headhunter_tf.retrieval.corpus_retriever import (
    CorpusRetriever,
    attach_facts,
    inherit_language,
    load_retriever,
    open_retriever,
)
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json, convert_stored
from headhunter_tf.storage.run_directory import INDEX_DIRECTORY, RunDirectory
from headhunter_tf.tasks.multiple_choice import signature
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.head_scoring import find_score_label
from headhunter_tf.tasks.multiple_choice.inputs import resolve_model_config
from headhunter_tf.tasks.trained_model import SignatureFunction
from headhunter_tf.tasks.training_inputs import SettingResolver

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule


class TrainedPipeline:
    output_names = signature.OUTPUT_NAMES
    questions_per_call = 128

    def __init__(
        self,
        source: RunDirectory | CheckpointConfig,
        model_config: Json,
        settings: AnswerSettings,
        call_signature: SignatureFunction,
    ) -> None:
        settings.reject_non_default(["require_support"], "needs a pretrained T5: other models do not verify support")
        self._source, self._settings, self._call_signature = source, settings, call_signature
        self._config = convert_stored(model_config, ModelConfig, settings.model)
        self._fact_count = self._config.inference_fact_count if settings.cs_len is None else settings.cs_len
        self.retriever = self._open_retriever() if self._fact_count else None

    @classmethod
    def from_checkpoint(
        cls, checkpoint: CheckpointConfig, settings: AnswerSettings, call_signature: SignatureFunction
    ) -> Self:
        """Answers as step 0 of training with the defaults: by the trained head, or by sentence similarity."""
        if find_score_label(head := checkpoint.head) is None and not checkpoint.is_sentence_encoder:
            cause = "it has no trained head"
            if head:
                cause = f"its {head.kind} head, with the labels {', '.join(head.labels[:5])}, cannot score options"
            hint = "Train it as --origin_model, or use a T5, sentence, multiple-choice, entailment or reranking model."
            raise HeadhunterError(cause, file=checkpoint.name, hint=hint)
        # With this query nearly every option has facts. A head's scores with and without a fact are not comparable.
        config = resolve_model_config(SettingResolver(TrainSettings.from_flags(), {}), checkpoint, ANY_MATCH)
        return cls(checkpoint, msgspec.to_builtins(config), settings, call_signature)

    def create_serving_module(self, precision: str, use_gpu: bool) -> "ServingModule":
        source = self._source
        weights_source = source if isinstance(source, RunDirectory) else load_pretrained_checkpoint(source.pinned_name)
        from headhunter_tf.tasks.multiple_choice.serving import TrainedServingModule

        return TrainedServingModule(weights_source, self._config, precision, use_gpu)

    def _open_retriever(self) -> CorpusRetriever | None:
        settings, search = self._settings, create_search_config(self._settings)
        if not isinstance(self._source, RunDirectory):
            return open_retriever(settings, search=search)
        index_directory = self._source.get_path(INDEX_DIRECTORY)
        if settings.corpus or settings.retrieved_file:
            return open_retriever(inherit_language(settings, index_directory), search=search)
        return load_retriever(index_directory, settings, search) if paths.path_exists(index_directory) else None

    def answer_questions(self, questions: list[Question]) -> Iterator[Answer]:
        query_mode = self._settings.cs_mode or self._config.query_mode
        if self.retriever is None and not isinstance(self._source, RunDirectory):  # A checkpoint needs no facts.
            questions = list(map(_fill_missing_facts, questions))
        questions = list(attach_facts(questions, self.retriever, self._fact_count, query_mode))
        rows = self._call_signature(signature.encode_inputs(questions), questions)
        for question, outputs in zip(questions, rows, strict=True):
            probabilities = tuple(outputs["probabilities"][: len(question.options)])
            weights = tuple(
                tuple(row[: len(option.facts or ())])
                for option, row in zip(question.options, outputs["fact_weights"], strict=False)
            )
            yield Answer(
                question,
                outputs["prediction"],
                probabilities,
                weights=None if self._config.pooling == "none" else weights,
                effects=self._compute_effects(question, probabilities) if self._settings.leave_one_out else None,
                truncated=outputs["truncated"],
            )

    def _compute_effects(self, question: Question, probabilities: tuple[float, ...]) -> tuple[tuple[float, ...], ...]:
        """Returns the drop in each option's probability when each of its facts is removed.

        Options are scored independently. So one auxiliary question compares an option with its leave-one-out variants,
        and each variant's odds against it multiply the option's odds in the original question.
        """
        auxiliary = {}
        for index, option in enumerate(expand_option_references(question).options):
            if facts := option.facts:
                variants = [Option(option.text, facts[:k] + facts[k + 1 :]) for k in range(len(facts))]
                auxiliary[index] = dataclasses.replace(question, options=(option, *variants))
        effects: list[tuple[float, ...]] = [()] * len(question.options)
        questions = list(auxiliary.values())
        rows = self._call_signature(signature.encode_inputs(questions), questions) if questions else []
        for index, row in zip(auxiliary, rows, strict=True):
            complete, *ablated = row["probabilities"][: len(auxiliary[index].options)]
            target, others = probabilities[index], sum(probabilities[:index] + probabilities[index + 1 :])
            effects[index] = tuple(target - target * each / (target * each + others * complete) for each in ablated)
        return tuple(effects)


def _fill_missing_facts(question: Question) -> Question:
    options = tuple(dataclasses.replace(option, facts=option.facts or ()) for option in question.options)
    return dataclasses.replace(question, options=options)
