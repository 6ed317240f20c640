"""The training inputs of a reader, and its defaults. It imports TensorFlow only to create the trainable."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import msgspec

from headhunter_tf.config.models import BidafSettings, MultipleChoiceSettings
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.data import downloads
from headhunter_tf.data.passages import PassageQuestion, read_squad
from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.modeling.backbones.base import EncoderConfig, HeadConfig
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json, convert_stored
from headhunter_tf.storage.run_directory import WORDS_FILE, RunDirectory
from headhunter_tf.tasks import training_inputs
from headhunter_tf.tasks.extractive_qa.config import (
    WINDOW_TOKENS,
    BidafConfig,
    ReaderConfig,
    get_default_overlap_tokens,
    get_default_question_tokens,
)
from headhunter_tf.tasks.extractive_qa.glove import read_glove
from headhunter_tf.tasks.training_inputs import SettingResolver, TrainingInputs
from headhunter_tf.training.job import SelectionMetric, Trainable

if TYPE_CHECKING:
    from headhunter_tf.training.devices import Devices


class ExtractiveQaInputs(TrainingInputs):
    task = "extractive_qa"
    task_name_values = ("squad",)
    selection_metric = SelectionMetric("f1", 100)

    def __init__(self, settings: TrainSettings, stored_defaults: Json | None = None) -> None:
        super().__init__(settings, stored_defaults)
        self.reject_inapplicable()
        if settings.dataset == "openbookqa":
            raise HeadhunterError("--dataset=openbookqa has no passages", hint="Omit it to use SQuAD 2.0.")
        if settings.join == "mlp" and "none" in (settings.characters, settings.subwords):
            raise HeadhunterError("--join=mlp needs both --characters and --subwords")
        self.train_questions, self.dev_questions = self.read_splits(
            lambda path: training_inputs.require_labels(
                read_squad(path, settings.column), lambda question: question.answers, path
            ),
            content_key=lambda question: paths.compute_fingerprint(question.passage, question.text),
            # The questions of one passage share answers, so they must be in the same split.
            group_key=lambda question: paths.compute_fingerprint(question.passage),
        )
        self.checkpoint = self.vocabulary = self.word_vectors = None
        if settings.reader == "transformer":
            self.checkpoint, self.vocabulary = self.load_origin_model()
        else:
            if settings.subwords != "none":
                _, self.vocabulary = self.load_origin_model()
            path = settings.word_vectors or training_inputs.fetch_public_file(settings, downloads.GLOVE)
            self.word_vectors = read_glove(path, settings.max_words)
        self._resolve_config(self.create_resolver(settings))  # Rejects infeasible lengths before TensorFlow is loaded.

    @classmethod
    def get_dataset_file_names(cls, dataset: str) -> Mapping[str, str]:
        return downloads.SQUAD_SAMPLE if dataset == "sample" else downloads.SQUAD

    def get_inapplicable_settings(self) -> dict[str, str]:
        names = ["corpus", "elasticsearch", "retrieved_file", *MultipleChoiceSettings.get_names()]
        reasons = dict.fromkeys(names, "is for multiple choice, not for --task_name=squad")
        is_bidaf = self.settings.reader == "bidaf"
        return reasons if is_bidaf else reasons | dict.fromkeys(BidafSettings.get_names(), "needs --reader=bidaf")

    def get_default_search_space(self) -> dict[str, str]:
        bidaf_space = {"learning_rate": "5e-4..8e-3", "train_batch_size": "16,32,64", "dropout": "0..0.3"}
        return super().get_default_search_space() | (bidaf_space if self.word_vectors else {})

    def resolve_model(self, resolver: SettingResolver) -> tuple[ReaderConfig, Json]:
        config, vectors = self._resolve_config(resolver), self.word_vectors
        pretrained = [self.checkpoint and self.checkpoint.fingerprint, msgspec.to_builtins(self.vocabulary)]
        vector_digest = vectors and [vectors.words, hashlib.sha256(vectors.vectors.tobytes()).hexdigest()]
        checksums = {
            "origin_model": paths.compute_fingerprint(pretrained),
            "set of word vectors": paths.compute_fingerprint(vector_digest),
            "set of training questions": _fingerprint_questions(self.train_questions),
            "set of dev questions": _fingerprint_questions(self.dev_questions),
        }
        fields = msgspec.to_builtins(config)
        fields |= {key: value for key, value in fields.pop("body").items() if key not in ("type", "shares_layers")}
        fields.pop("head", None)  # It follows from the checkpoint, whose checksum is part of the identity.
        identity = {"reader": resolver.settings.reader, "crop_length": resolver.settings.crop_length, **fields}
        return config, identity | {name: {"checksum": checksum} for name, checksum in checksums.items()}

    def save_assets(self, run: RunDirectory) -> None:
        if self.vocabulary:
            self.vocabulary.save_to(run)
        if self.word_vectors:
            paths.write_bytes(run.get_path(WORDS_FILE), json.dumps(self.word_vectors.words).encode())

    def create_trainable(self, settings: TrainSettings, model_config: Json, devices: "Devices") -> Trainable:
        from headhunter_tf.modeling.weights import assign_weights
        from headhunter_tf.tasks.extractive_qa import examples, models, training

        config, vectors = convert_stored(model_config, ReaderConfig, settings.run_directory), self.word_vectors
        with devices.strategy.scope():
            policy, recompute = devices.get_precision_policy(settings), settings.gradient_checkpointing
            model = models.create_reader_model(config, self.vocabulary, policy, recompute=recompute)
        pretrained = {"word_vectors": vectors.vectors} if vectors else {}
        pretrained |= self.checkpoint.read_weights(include_head=bool(config.head)) if self.checkpoint else {}
        assign_weights(model, model.create_initial_weights(pretrained, settings.seed), settings.origin_model)
        with devices.place_on_host():
            tokenizer = models.create_reader_tokenizer(config, self.vocabulary, vectors.words if vectors else [])
            train = examples.WindowExamples(list(self.train_questions), config, tokenizer, model)
            dev = examples.WindowExamples(self.dev_questions, config, tokenizer, model)
            if settings.crop_length:
                train.crop_windows(settings.crop_length, settings.seed)
            train.log_statistics("Training set")
            dev.log_statistics("Dev set")
        return training.ReaderTrainable(model, train, dev, config.answer_tokens)

    def _resolve_config(self, resolver: SettingResolver) -> ReaderConfig:
        body = self._resolve_body(resolver)
        length = resolver.resolve_derived("max_length", WINDOW_TOKENS)
        question_tokens = resolver.resolve_derived("max_question_length", get_default_question_tokens(length))
        overlap_tokens = resolver.resolve_derived("window_overlap", get_default_overlap_tokens(length))
        answer_tokens, head = min(resolver.settings.max_answer_length, length), self._resolve_head(resolver)
        word_features = self.settings.word_features
        config = ReaderConfig(body, length, question_tokens, overlap_tokens, answer_tokens, word_features, head)
        if question_tokens + overlap_tokens + config.special_token_count >= length:
            raise InfeasibleSettingsError(
                f"a question of {question_tokens} tokens and an overlap of {overlap_tokens} fill a window of {length}",
                hint="Raise --max_length, or lower --max_question_length or --window_overlap.",
            )
        return config

    def _resolve_head(self, resolver: SettingResolver) -> HeadConfig | None:
        head = self.checkpoint.head if self.checkpoint else None
        if not head or head.kind != "question_answering":
            return None
        # A run with progress but without this default was started by release 0.5, with a new head.
        is_new_run = not RunDirectory(resolver.settings.run_directory).has_progress()
        return head if resolver.resolve_default("pretrained_head", is_new_run) else None

    def _resolve_body(self, resolver: SettingResolver) -> EncoderConfig | BidafConfig:
        if self.checkpoint:
            return training_inputs.resolve_encoder(resolver, self.checkpoint.config, WINDOW_TOKENS)
        assert self.word_vectors
        settings = resolver.settings
        resolver.resolve_derived("learning_rate", 2e-3)
        return BidafConfig(
            word_count=len(self.word_vectors.words),
            word_size=self.word_vectors.vectors.shape[1],
            subword_count=len(self.vocabulary.pieces) if self.vocabulary else 0,
            hidden_size=settings.hidden_size,
            rnn=settings.rnn,
            characters=settings.characters,
            subwords=settings.subwords,
            join=settings.join,
            trainable_words=settings.trainable_words,
            dropout=resolver.resolve_derived("dropout", 0.2),
        )


def _fingerprint_questions(questions: Iterable[PassageQuestion]) -> str:
    digest = hashlib.sha256()
    for question in questions:
        answers = [(answer.start, answer.end) for answer in question.answers or ()]
        digest.update(paths.compute_fingerprint(question.passage, question.text, answers).encode())
    return digest.hexdigest()
