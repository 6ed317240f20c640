"""Reads and validates the inputs of training, and resolves settings into a `TrainingJob`. No TensorFlow."""

import abc
import dataclasses
import json
import math
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from absl import logging

from headhunter_tf.config.training import HardwareSettings, OptimizerSettings, TrainSettings
from headhunter_tf.data import downloads, splits
from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint, load_pretrained_checkpoint
from headhunter_tf.storage import paths
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.manifest import Json
from headhunter_tf.storage.output_checks import check_outputs
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tokenization.vocabulary import Vocabulary
from headhunter_tf.training.job import SelectionMetric, Trainable, TrainingJob, create_training_identity

if TYPE_CHECKING:
    from headhunter_tf.training.devices import Devices

_MIN_DEFAULT_UPDATES = 300


class SettingResolver:
    """Gives values to unset settings, and records them."""

    def __init__(self, settings: TrainSettings, stored_defaults: Json) -> None:
        self.settings = settings
        self._stored_defaults = stored_defaults
        self.defaults: Json = {}

    def resolve_default(self, name: str, default: Any) -> Any:
        """Returns the explicit value, else the default that the run was created with, else `default`.

        `name` may also be a model option that has no flag.
        """
        if getattr(self.settings, name, None) is None:
            default = self.defaults[name] = self._stored_defaults.get(name, default)
        return self.resolve_derived(name, default) if hasattr(self.settings, name) else default

    def resolve_derived(self, name: str, value: Any) -> Any:
        """Returns the explicit value, else `value`, which follows from other settings and so is not stored."""
        if getattr(self.settings, name) is None:
            self.settings = dataclasses.replace(self.settings, **{name: value})
        return getattr(self.settings, name)


class TrainingInputs(abc.ABC):
    """The constructor does all the I/O, so that the trials of a search can share one instance."""

    task: ClassVar[str]
    task_name_values: ClassVar[tuple[str | None, ...]]
    """The values of `--task_name` that select the task."""
    selection_metric: ClassVar[SelectionMetric]
    train_questions: Sequence[Any]

    def __init__(self, settings: TrainSettings, stored_defaults: Json | None = None) -> None:
        check_outputs({"output_dir": settings.run_directory}, settings, are_directories=True)
        self.settings = settings
        self.stored_defaults = stored_defaults or RunDirectory(settings.run_directory).read_defaults()
        self._origin_defaults: Json = {}

    def load_origin_model(self) -> tuple[PretrainedCheckpoint[EncoderConfig], Vocabulary]:
        """Opens `origin_model` at the revision, and with the tokenizer behaviour, that the job was created with."""
        name = self.settings.origin_model
        checkpoint = load_pretrained_checkpoint(self.stored_defaults.get("pinned_names", {}).get(name, name))
        vocabulary = checkpoint.vocabulary
        keep_quotes = vocabulary.keep_quotes and self.stored_defaults.get("keep_quotes", True)
        self._origin_defaults = {"pinned_names": {name: checkpoint.pinned_name}, "keep_quotes": keep_quotes}
        return checkpoint, msgspec.structs.replace(vocabulary, keep_quotes=keep_quotes)

    def create_resolver(self, settings: TrainSettings) -> SettingResolver:
        """The stored defaults of a trial's own run take precedence over those of its search."""
        return SettingResolver(settings, self.stored_defaults | RunDirectory(settings.run_directory).read_defaults())

    @classmethod
    @abc.abstractmethod
    def get_dataset_file_names(cls, dataset: str) -> Mapping[str, str]:
        """Returns the names of the `train`, `dev`, `test` and `corpus` files of `dataset`, as far as it has them."""

    @abc.abstractmethod
    def get_inapplicable_settings(self) -> dict[str, str]:
        """Maps each setting that has no effect on this model to the reason, such as "needs --reader=bidaf"."""

    def get_default_search_space(self) -> dict[str, str]:
        """Maps settings to their values in the syntax of `--search`. These suit a pretrained encoder."""
        return {"learning_rate": "1e-5..3e-4", "train_batch_size": "8,16,32", "warmup": "0..0.2", "dropout": "0..0.2"}

    def prepare_search(self, values: Mapping[str, Sequence[float]]) -> None:  # noqa: B027
        """Receives the searched `values` of each setting before the first trial."""

    @abc.abstractmethod
    def resolve_model(self, resolver: SettingResolver) -> tuple[msgspec.Struct, Json]:
        """Resolves the model's settings and the learning rate, and returns its config and its part of the identity."""

    @abc.abstractmethod
    def create_trainable(self, settings: TrainSettings, model_config: Json, devices: "Devices") -> Trainable: ...

    @abc.abstractmethod
    def save_assets(self, run: RunDirectory) -> None: ...

    def create_job(self, settings: TrainSettings, replica_count: int) -> TrainingJob:
        resolver, update_size = self.create_resolver(settings), settings.get_update_size(replica_count)
        model_config, identity = self.resolve_model(resolver)
        epochs = math.ceil(_MIN_DEFAULT_UPDATES * update_size / len(self.train_questions))
        resolver.resolve_derived("num_train_epochs", min(10, max(2, epochs)))
        settings, inapplicable = resolver.settings, self.get_inapplicable_settings()
        optimizer = settings.select_group(OptimizerSettings)
        identity |= create_training_identity(optimizer, update_size)
        identity = json.loads(json.dumps(identity))  # As it is read back: a tuple would not equal its stored list.
        manifest = JobManifest(
            task=self.task,
            model=msgspec.to_builtins(model_config),
            identity={name: value for name, value in identity.items() if name not in inapplicable},
            defaults=resolver.defaults | self._origin_defaults,
            settings={name: value for name, value in settings.to_dict().items() if name not in inapplicable},
        )
        return TrainingJob(
            RunDirectory(settings.run_directory),
            manifest,
            optimizer,
            settings.select_group(HardwareSettings),
            self.selection_metric,
            lambda config, devices: self.create_trainable(settings, config, devices),
            self.save_assets,
        )

    def reject_inapplicable(self, **overrides: Any) -> None:
        settings = dataclasses.replace(self.settings, **overrides)
        for name, reason in self.get_inapplicable_settings().items():
            settings.reject_non_default([name], reason)

    @classmethod
    def get_dataset_file(cls, settings: TrainSettings, split: str) -> str:
        """Returns the path of a file of `settings.dataset`, which is downloaded if necessary."""
        if (name := cls.get_dataset_file_names(settings.dataset).get(split)) is None:
            raise HeadhunterError(f"this data set has no public {split} set", hint=f"Give --{split}_file.")
        if settings.dataset == "sample":
            return str(resources.files("headhunter_tf.data") / "sample" / name)
        return fetch_public_file(settings, name)

    def read_splits(
        self,
        read_file: Callable[[str], list[Any]],
        content_key: Callable[[Any], str] | None = None,
        group_key: Callable[[Any], str] | None = None,
    ) -> tuple[list[Any], list[Any]]:
        """Returns train and dev questions that share no `content_key`. A held-out set takes whole `group_key`s."""
        settings = self.settings
        train = read_file(settings.train_file or self.get_dataset_file(settings, "train"))
        if settings.train_file and not settings.dev_file:
            key = group_key if group_key and len(set(map(group_key, train))) > 1 else content_key
            train, dev = splits.split_train_dev(train, settings.dev_share, key)
            logging.info("Holding out %d of the training questions as the dev set", len(dev))
            return train, dev
        dev = read_file(settings.dev_file or self.get_dataset_file(settings, "dev"))
        original_count, train = len(train), splits.remove_overlap(train, dev, content_key)
        if not train:
            raise HeadhunterError("every training question is also in the dev file", file=settings.train_file)
        if len(train) < original_count:
            logging.info("Dropping %d training questions that are also in the dev file", original_count - len(train))
        return train, dev


def fetch_public_file(settings: TrainSettings, name: str) -> str:
    return downloads.fetch_file(name, settings.data_dir or paths.join(settings.cache_directory, "data"))


def require_labels(questions: list[Any], get_label: Callable[[Any], object], path: str) -> list[Any]:
    if ids := [question.id for question in questions if get_label(question) is None]:
        cause = f"{len(ids)} of {len(questions)} questions have no answer, the first with id {ids[0]}"
        raise HeadhunterError(cause, file=path, hint="Training and dev questions need one.")
    return questions


def resolve_encoder(resolver: SettingResolver, encoder: EncoderConfig, default_length: int) -> EncoderConfig:
    """Resolves `max_length`, `dropout` and `learning_rate` for a pretrained encoder."""
    max_length = resolver.resolve_derived("max_length", min(default_length, encoder.max_positions))
    if max_length > encoder.max_positions:
        raise InfeasibleSettingsError(f"--max_length={max_length} exceeds the limit of {encoder.max_positions}")
    resolver.resolve_derived("learning_rate", min(1e-3, max(1e-5, 1e-4 * (384 / encoder.hidden_size) ** 2)))
    return msgspec.structs.replace(encoder, dropout=resolver.resolve_derived("dropout", encoder.dropout))
