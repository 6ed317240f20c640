"""The training inputs of multiple choice, and its defaults. It imports TensorFlow only to create the trainable."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from absl import logging
from msgspec import to_builtins
from msgspec.structs import replace

from headhunter_tf import limits
from headhunter_tf.config.common import ANY_MATCH, CONCEPT_MATCH, DEFAULT_FACT_COUNT, DEFAULT_LANGUAGE, CorpusSettings
from headhunter_tf.config.models import BidafSettings, ReaderSettings
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.data import downloads
from headhunter_tf.data.question import Option, Question, fingerprint_questions
from headhunter_tf.data.readers import read_questions
from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.modeling.pretrained import CheckpointConfig
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, attach_facts, open_retriever, remove_facts
from headhunter_tf.retrieval.queries import is_mentioned_in_facts
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json, convert_stored
from headhunter_tf.storage.run_directory import INDEX_DIRECTORY, RunDirectory
from headhunter_tf.tasks import training_inputs
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.head_scoring import find_score_label
from headhunter_tf.tasks.training_inputs import SettingResolver, TrainingInputs
from headhunter_tf.tokenization.vocabulary import Vocabulary
from headhunter_tf.training.job import ACCURACY, Trainable

if TYPE_CHECKING:
    from headhunter_tf.training.devices import Devices

_POOLINGS = {None: "filter", "rerank_csqa": "filter", "rerank_csqa_without_rerank": "mean", "baseline": "none"}
_PAPER_FACT_COUNT = 7
_SAMPLE_QUESTION_COUNT = 200
_MIN_MATCHED_FRACTION = 0.05
_MIN_MENTIONED_FRACTION = 0.4


def resolve_model_config(
    resolver: SettingResolver, checkpoint: CheckpointConfig, default_query_mode: str = CONCEPT_MATCH
) -> ModelConfig:
    """Applies the defaults: the paper's with `--task_name`, and otherwise the ones that measured best."""
    settings, resolve = resolver.settings, resolver.resolve_default
    is_tuned, pooling = not settings.task_name, _POOLINGS[settings.task_name]
    keeps_head = _resolve_keeps_head(resolver, checkpoint)
    tuned_layout = "apart" if checkpoint.is_sentence_encoder else "shared"
    layout = resolve("layout", tuned_layout if is_tuned and not keeps_head else "cross")
    encoder = training_inputs.resolve_encoder(resolver, checkpoint.config, limits.MAX_ROW_TOKENS)
    max_length = resolver.settings.max_length or 0
    fact_tokens = resolver.resolve_derived("max_fact_length", max_length // 5)
    if max_length - fact_tokens < 8:
        raise InfeasibleSettingsError(f"--max_fact_length={fact_tokens} leaves too few of {max_length} tokens")
    selected_fact_count = resolve("keep_facts", 3 if is_tuned else 0)
    fact_count = resolve("cs_len", DEFAULT_FACT_COUNT if selected_fact_count else _PAPER_FACT_COUNT)
    query_mode = resolve("cs_mode", default_query_mode)
    has_bi_encoder = layout in ("apart", "both") and pooling != "none"
    can_drop_facts = layout == "apart" and has_bi_encoder and fact_count > 0
    return ModelConfig(
        encoder=encoder,
        pooling=pooling,
        layout=layout,
        question_tokens=max_length - fact_tokens,
        fact_tokens=fact_tokens,
        interceptor_heads=settings.interceptor_heads,
        interceptor_residual=is_tuned,
        selected_fact_count=selected_fact_count,
        exact_match_features=layout != "apart" and not keeps_head and resolve("marks", is_tuned),
        freeze_embeddings=resolve("freeze_embeddings", is_tuned),
        score_by_question_and_option=has_bi_encoder and resolve("general_facts", query_mode == ANY_MATCH),
        late_interaction=has_bi_encoder and resolve("match_words", is_tuned),
        leading_space=checkpoint.backbone.needs_leading_space and resolve("leading_space", is_tuned),
        closed_book_loss_weight=resolve("factless_loss", 0.33 * is_tuned) if can_drop_facts else 0.0,
        query_mode=query_mode,
        inference_fact_count=resolver.resolve_derived("dev_cs_len", fact_count),
        head=checkpoint.head if keeps_head else None,
    )


def _resolve_keeps_head(resolver: SettingResolver, checkpoint: CheckpointConfig) -> bool:
    """The paper's models and the other layouts use only the encoder. A warm start follows its source run."""
    settings = resolver.settings
    if find_score_label(checkpoint.head) is None or settings.task_name or settings.layout not in (None, "cross"):
        return False
    default = not settings.init_from or bool(RunDirectory(settings.init_from).read_manifest().model.get("head"))
    return bool(resolver.resolve_default("pretrained_head", default))


def adapt_vocabulary(vocabulary: Vocabulary, config: ModelConfig) -> Vocabulary:
    return replace(vocabulary, prefix_space=True) if config.leading_space else vocabulary


class MultipleChoiceInputs(TrainingInputs):
    task = "multiple_choice"
    task_name_values = tuple(_POOLINGS)
    selection_metric = ACCURACY

    def __init__(self, settings: TrainSettings, stored_defaults: Json | None = None) -> None:
        super().__init__(settings, stored_defaults)
        self.train_questions, self.dev_questions = self.read_splits(
            lambda path: training_inputs.require_labels(
                list(read_questions(path, settings.column)), lambda each: each.answer, path
            )
        )
        self.checkpoint, vocabulary = self.load_origin_model()
        self.retriever: CorpusRetriever | None = None
        self._default_query_mode = CONCEPT_MATCH
        resolver = self.create_resolver(settings)
        self._config = resolve_model_config(resolver, self.checkpoint)
        # Turning off an option that the model lacks is harmless, so only a true value is rejected.
        self.reject_inapplicable(**{key: getattr(settings, key) or None for key in ("general_facts", "factless_loss")})
        self.vocabulary = adapt_vocabulary(vocabulary, self._config)
        self._init_run = self._check_init_from(settings.init_from) if settings.init_from else None
        self._retrieved_fact_count = 0
        self._prepare_retrieval(max(resolver.settings.cs_len or 0, self._config.inference_fact_count))

    @classmethod
    def get_dataset_file_names(cls, dataset: str) -> Mapping[str, str]:
        return dataclasses.asdict(downloads.SAMPLE if dataset == "sample" else downloads.DATASETS[dataset])

    def get_inapplicable_settings(self) -> dict[str, str]:
        config = self._config
        reasons = dict.fromkeys(ReaderSettings.get_names() + BidafSettings.get_names(), "needs --task_name=squad")
        if config.pooling != "filter":
            reasons["interceptor_heads"] = f"has no effect with --task_name={self.settings.task_name}"
        if config.pooling == "none":
            reasons["layout"] = reasons["interceptor_heads"]
        if not config.has_bi_encoder:
            reasons["general_facts"] = "needs --layout=apart or --layout=both"
        if config.joint_layout or self.settings.cs_len == 0:
            reasons["factless_loss"] = "needs --layout=apart and facts"
        return reasons

    def get_default_search_space(self) -> dict[str, str]:
        fact_counts = "7,20,40" if self._config.selected_fact_count else "3,5,7,10"
        return {**super().get_default_search_space(), "cs_len": fact_counts, "interceptor_heads": "1,2,4,8"}

    def prepare_search(self, values: Mapping[str, Sequence[float]]) -> None:
        """Retrieves once, for the largest K of any trial."""
        self._prepare_retrieval(int(max([0, *values.get("cs_len", ()), *values.get("dev_cs_len", ())])))

    def resolve_model(self, resolver: SettingResolver) -> tuple[ModelConfig, Json]:
        config = resolve_model_config(resolver, self.checkpoint, self._default_query_mode)
        # The paper's pre-retrieved facts are looked up by question id.
        ids = [each.id for each in [*self.train_questions, *self.dev_questions] if self.settings.retrieved_file]
        checksums = {
            "set of training questions": fingerprint_questions(self.train_questions),
            "set of dev questions": fingerprint_questions(self.dev_questions),
            "corpus": self.retriever and self.retriever.checksum,
            "set of ids": paths.compute_fingerprint(ids),
            "origin_model": paths.compute_fingerprint(self.checkpoint.fingerprint, to_builtins(self.vocabulary)),
        }
        excluded = ("encoder", "fact_selection", "similarity", "exact_match_scale")
        identity = {key: value for key, value in to_builtins(config).items() if key not in excluded}
        identity |= {"init_from": self._init_run, "dropout": config.encoder.dropout, "cs_len": resolver.settings.cs_len}
        if self.retriever:  # None, because an identity without this key stands for the default language.
            language = self.retriever.analyzer.language
            identity["language"] = None if language == DEFAULT_LANGUAGE else language
        return config, identity | {name: {"checksum": checksum} for name, checksum in checksums.items()}

    def save_assets(self, run: RunDirectory) -> None:
        self.vocabulary.save_to(run)
        if self.retriever:
            self.retriever.save(run.get_path(INDEX_DIRECTORY))

    def create_trainable(self, settings: TrainSettings, model_config: Json, devices: "Devices") -> Trainable:
        from headhunter_tf.modeling import weights
        from headhunter_tf.tasks.multiple_choice import featurizer, models, records, training

        config = convert_stored(model_config, ModelConfig, settings.run_directory)
        with devices.strategy.scope():
            model = models.create_model(config, devices.get_precision_policy(settings), settings.gradient_checkpointing)
        values = models.create_initial_weights(model, self.checkpoint, settings.seed)
        if settings.init_from:
            with RunDirectory(settings.init_from).open_best_model() as (trained, _):
                # Weights that the other run lacks, or has with another head count, keep their initialization.
                shared = values.keys() & trained.keys()
                values |= {key: trained[key] for key in shared if trained[key].shape == values[key].shape}
        weights.assign_weights(model, values, self.checkpoint.name)
        del values

        # A resumed trial has an index of its own, which may be from an earlier release than the search's.
        is_resumed_trial = settings.run_directory != self.settings.run_directory and _get_resumed_index(settings)
        retriever = self._open_retriever(settings) if self.retriever and is_resumed_trial else self.retriever
        with devices.place_on_host():
            shared_featurizer, examples = featurizer.Featurizer(config, self.vocabulary), []
            for split_name, questions, fact_count in [
                ("Training set", list(self.train_questions), settings.cs_len or 0),
                ("Dev set", self.dev_questions, config.inference_fact_count),
            ]:
                stored = records.get_or_create_records(
                    *(self._remove_replaced_facts(questions, retriever), retriever, self.vocabulary),
                    *(self._retrieved_fact_count, config.query_mode, settings.cache_directory),
                )
                examples.append(training.QuestionExamples(questions, stored, shared_featurizer, fact_count))
                examples[-1].log_statistics(split_name)
        return training.MultipleChoiceTrainable(model, config.closed_book_loss_weight, *examples)

    def _prepare_retrieval(self, fact_count: int) -> None:
        """Opens the corpus when facts are first needed, checks it against the questions, and selects the query."""
        settings, is_open = self.settings, self._retrieved_fact_count > 0
        self._retrieved_fact_count = max(self._retrieved_fact_count, fact_count)
        if is_open or not fact_count:
            return
        self.retriever = self._open_retriever(settings)
        sample = self.train_questions[:: max(1, len(self.train_questions) // _SAMPLE_QUESTION_COUNT)]
        sample = self._remove_replaced_facts(sample, self.retriever)

        def retrieve_options(fact_count: int, query_mode: str) -> list[Option]:
            questions = attach_facts(sample, self.retriever, fact_count, query_mode)
            return [option for question in questions for option in question.options]

        is_matched = [bool(option.facts) for option in retrieve_options(1, self._config.query_mode)]
        if sum(is_matched) < _MIN_MATCHED_FRACTION * len(is_matched):
            cause = f"the corpus has a fact for only {sum(is_matched)} of {len(is_matched)} sampled options"
            raise HeadhunterError(cause, hint="Check --corpus, or train without facts: --cs_len=0.")
        has_facts = any(option.facts is not None for question in sample for option in question.options)
        is_query_fixed = settings.cs_mode or settings.task_name or "cs_mode" in self.stored_defaults
        if self.retriever and not (is_query_fixed or has_facts or settings.retrieved_file):
            # A corpus of general rules rarely mentions an option, so a query that requires the option finds little.
            options = retrieve_options(_PAPER_FACT_COUNT, CONCEPT_MATCH)
            is_mentioned = [is_mentioned_in_facts(option, self.retriever.analyzer) for option in options]
            if (mentioned_fraction := sum(is_mentioned) / len(is_mentioned)) < _MIN_MENTIONED_FRACTION:
                logging.info(f"The corpus mentions {mentioned_fraction:.0%} of options, so --cs_mode is {ANY_MATCH}")
                self._default_query_mode = ANY_MATCH

    def _open_retriever(self, settings: TrainSettings) -> CorpusRetriever | None:
        corpus = settings.corpus or (() if settings.train_file else [self.get_dataset_file(settings, "corpus")])
        sources = settings.select_group(CorpusSettings, corpus=corpus)
        return open_retriever(sources, resumed_directory=_get_resumed_index(settings))

    def _remove_replaced_facts(
        self, questions: Sequence[Question], retriever: CorpusRetriever | None
    ) -> Sequence[Question]:
        """`--corpus` replaces the file's facts, except in a run from release 0.5, which began with them."""
        is_replaced = self.settings.corpus and retriever and retriever.analyzer.version > 1
        return list(map(remove_facts, questions)) if is_replaced else questions

    def _check_init_from(self, path: str) -> Json:
        """Returns the identity of the run at `path`, which must have the same encoder."""
        run = RunDirectory(path)
        if os.path.abspath(run.path) == os.path.abspath(self.settings.run_directory):
            raise HeadhunterError("--init_from is this run itself", hint="Choose another --save_model_name.")
        manifest, encoder = run.read_manifest(), self.checkpoint.config
        is_compatible = manifest.task == self.task and (
            replace(convert_stored(manifest.model, ModelConfig, path).encoder, dropout=encoder.dropout) == encoder
            and Vocabulary.load(run).pieces == self.vocabulary.pieces
        )
        if not is_compatible:
            hint = f"Give --origin_model={manifest.settings.get('origin_model')}."
            raise HeadhunterError("--init_from has another encoder than --origin_model", file=run.path, hint=hint)
        run.read_best_metrics()  # Raises if there is no model.
        return {"checksum": paths.compute_sha256(run.model_file)}


def _get_resumed_index(settings: TrainSettings) -> str | None:
    """Returns the index directory of the run, unless the run has no progress."""
    run = RunDirectory(settings.run_directory)
    return run.get_path(INDEX_DIRECTORY) if run.has_progress() else None
