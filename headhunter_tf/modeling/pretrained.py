"""Reads a transformers checkpoint from the hub or a directory, without running its code. No TensorFlow."""

import contextlib
import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, overload

import numpy as np
from absl import logging

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.modeling.backbones.base import Backbone, Config, EncoderConfig, HeadConfig
from headhunter_tf.modeling.backbones.registry import BACKBONES
from headhunter_tf.storage import paths
from headhunter_tf.storage.tensors import LazyTensors, open_safetensors
from headhunter_tf.tokenization.vocabulary import Vocabulary

_WEIGHTS_PATTERN = "model*.safetensors"
_PINNED_REVISIONS = {
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "google/flan-t5-large": "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_PINNED_FILES = ("config.json", "model.safetensors")
_PINNED_TOKENIZER_FILES = {"deepset/roberta-base-squad2": ("tokenizer_config.json", "vocab.json", "merges.txt")}
"""For a pinned model without tokenizer.json."""
_POOLING_FILE = "1_Pooling/config.json"
_CONFIG_FILES = ["config.json", _POOLING_FILE]
_TOKENIZER_PATTERNS = ["token*.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"]


@dataclass(frozen=True)
class CheckpointConfig(Generic[Config]):
    """What config.json tells about a checkpoint. Its weights may not have been downloaded."""

    name: str
    pinned_name: str
    """`repository@commit` for a hub model, so that it always denotes the same files. Otherwise `name`."""
    directory: str
    backbone: Backbone[Config]
    config: Config
    head: HeadConfig | None

    @property
    def is_sentence_encoder(self) -> bool:
        """Whether sentence-transformers trained it with mean pooling."""
        file = os.path.join(self.directory, _POOLING_FILE)
        pooling = paths.read_json(file) if os.path.exists(file) else {}
        return bool(pooling.get("pooling_mode_mean_tokens")) or pooling.get("pooling_mode") == "mean"


@dataclass(frozen=True)
class PretrainedCheckpoint(CheckpointConfig[Config]):
    weight_files: list[str]

    @cached_property
    def fingerprint(self) -> str:
        return paths.compute_fingerprint([paths.compute_sha256(file) for file in self.weight_files])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        vocabulary = self.backbone.read_vocabulary(self.directory)
        if len(vocabulary.pieces) > self.config.vocabulary_size:  # type: ignore[attr-defined]
            raise HeadhunterError("its tokenizer has more tokens than its embedding table", file=self.name)
        return vocabulary

    @contextlib.contextmanager
    def open_weights(self, include_head: bool = False) -> Iterator[LazyTensors]:
        """Yields the backbone's weights, each read on access, in float32 and with our names and shapes.

        `include_head` adds those of `PretrainedHead`, if the checkpoint has a head.
        """
        with open_safetensors(self.weight_files) as tensors:
            stored_names = {self.backbone.normalize_tensor_name(name): name for name in tensors}

            def read_weight(name: str, sources: list[str]) -> np.ndarray:
                if missing := [source for source in sources if source not in stored_names]:
                    raise HeadhunterError(f"the tensor {missing[0]} is missing", file=self.name)
                if not sources:
                    return np.zeros([1, self.config.embedding_size], np.float32)  # type: ignore[attr-defined]
                parts = [tensors[stored_names[source]] for source in sources]
                value = parts[0] if len(parts) == 1 else np.concatenate(parts)
                return (value.T if name.endswith("/kernel") else value).astype(np.float32, copy=False)

            names = self.backbone.map_weight_names(self.config)
            if include_head and self.head:
                names |= self.backbone.map_head_weight_names(self.head)
            unused = stored_names.keys() - {source for sources in names.values() for source in sources}
            if self.is_sentence_encoder:  # sentence-transformers does not use the pooler either.
                unused = {name for name in unused if not name.startswith("pooler.")}
            if modules := sorted({name.rpartition(".")[0] for name in unused if name.endswith(".weight")}):
                logging.info("Weights of %s that are not used: %s", self.name, ", ".join(modules))
            yield LazyTensors({name: partial(read_weight, name, sources) for name, sources in names.items()})

    def read_weights(self, include_head: bool = False) -> dict[str, np.ndarray]:
        with self.open_weights(include_head) as weights:
            return dict(weights)


@overload
def load_pretrained_checkpoint(name: str) -> PretrainedCheckpoint[EncoderConfig]: ...
@overload
def load_pretrained_checkpoint(name: str, config_class: type[Config]) -> PretrainedCheckpoint[Config]: ...
def load_pretrained_checkpoint(name: str, config_class: type = EncoderConfig) -> PretrainedCheckpoint[Any]:
    """Opens the directory `name`, or else the hub's `repository[@revision]`. Its config must be a `config_class`."""
    checkpoint = read_checkpoint_config(name, config_class)
    directory = _get_directory(checkpoint.pinned_name, [*_CONFIG_FILES, _WEIGHTS_PATTERN, *_TOKENIZER_PATTERNS])
    if not (weight_files := sorted(glob.glob(os.path.join(glob.escape(directory), _WEIGHTS_PATTERN)))):
        hint = "Pickled weights can run code. Convert them with transformers' save_pretrained."
        raise HeadhunterError("it has no model.safetensors", file=name, hint=hint)
    return PretrainedCheckpoint(**vars(checkpoint), weight_files=weight_files)


def read_checkpoint_config(name: str, config_class: type = object) -> CheckpointConfig[Any]:
    """Reads and validates the config of `name`, as `load_pretrained_checkpoint` does, but downloads no weights."""
    directory = _get_directory(name, _CONFIG_FILES)
    config = paths.read_json(paths.join(directory, "config.json"))
    backbones = {key: each for key, each in BACKBONES.items() if issubclass(each.config_class, config_class)}
    if (backbone := backbones.get(config.get("model_type"))) is None:
        cause = f"its model_type, {config.get('model_type')!r}, is not supported here"
        raise HeadhunterError(cause, file=name, hint=f"Use one of: {', '.join(backbones)}.")
    for key, values in backbone.supported_values.items():
        if config.get(key, values[0]) not in values:
            raise HeadhunterError(f"its {key}, {config[key]!r}, is not supported", file=name)
    try:
        model_config, head = backbone.convert_config(config), backbone.convert_head_config(config)
    except KeyError as error:
        raise HeadhunterError(f"its config.json lacks {error}", file=name) from error
    except ValueError as error:
        raise HeadhunterError(str(error), file=name) from error
    # The hub's cache names a snapshot's directory after its commit.
    pinned_name = name if _is_directory(name) else f"{name.partition('@')[0]}@{os.path.basename(directory)}"
    return CheckpointConfig(name, pinned_name, directory, backbone, model_config, head)


def _is_directory(name: str) -> bool:
    return os.path.isdir(os.path.expanduser(name))


def _get_directory(name: str, patterns: list[str]) -> str:
    """Returns `name` if it is a directory, or else the hub's snapshot with the files that match `patterns`."""
    if _is_directory(name):
        return os.path.expanduser(name)
    import huggingface_hub

    repository, _, requested_revision = name.partition("@")
    revision = requested_revision or _PINNED_REVISIONS.get(repository)
    if revision and revision == _PINNED_REVISIONS.get(repository):
        # A pinned revision cannot change, so its cached files need no request and no progress bar.
        names = (*_PINNED_FILES, *_PINNED_TOKENIZER_FILES.get(repository, ["tokenizer.json"]))
        files = [huggingface_hub.try_to_load_from_cache(repository, file, revision=revision) for file in names]
        if all(isinstance(file, str) for file in files):
            return os.path.dirname(files[0])
    try:
        return huggingface_hub.snapshot_download(repository, revision=revision, allow_patterns=patterns)
    except (OSError, ValueError) as error:
        cause = f"{name} is not a directory, and its download from the hub failed ({str(error).splitlines()[0]})"
        raise HeadhunterError(cause, hint="Check the name and the network.") from error
