"""What a model family must describe to be loaded from a transformers checkpoint. No TensorFlow."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from msgspec import field

from headhunter_tf.storage.manifest import Json
from headhunter_tf.tokenization.vocabulary import Vocabulary, read_vocabulary

Config = TypeVar("Config", bound=msgspec.Struct)
HeadKind = Literal["question_answering", "multiple_choice", "sequence_classification"]


class PositionBiasConfig(msgspec.Struct, frozen=True):
    bucket_count: int = field(name="buckets")
    max_distance: int = field(name="max_distance")
    head_count: int = field(name="heads")


class RotaryLayerConfig(msgspec.Struct, frozen=True):
    base: float = field(name="base")
    max_distance: int | None = field(name="max_distance")
    """For local attention, the largest difference between the positions of a query and its keys."""


class EncoderConfig(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag="encoder"):
    family: str = field(name="family")
    vocabulary_size: int = field(name="vocabulary_size")
    embedding_size: int = field(name="embedding_size")
    hidden_size: int = field(name="hidden_size")
    intermediate_size: int = field(name="intermediate_size")
    layer_count: int = field(name="layers")
    head_count: int = field(name="heads")
    shares_layers: bool = field(name="shares_layers")
    """Whether all layers use one set of weights, after a projection of the embeddings."""
    max_positions: int = field(name="max_positions")
    position_offset: int = field(name="position_offset")
    token_types: int = field(name="token_types")
    activation: str = field(name="activation")
    norm_epsilon: float = field(name="norm_epsilon")
    dropout: float = field(name="dropout")
    position_bias: PositionBiasConfig | None = field(name="position_bias", default=None)
    """A learned attention bias by relative position, which all layers share."""
    rotary_layers: tuple[RotaryLayerConfig, ...] = field(name="rotary_layers", default_factory=tuple)
    """If not empty, each layer is a `RotaryTransformerLayer`, and there is no position embedding."""


class HeadConfig(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A checkpoint's trained task head: an optional hidden layer, then a logit for each label."""

    kind: HeadKind = field(name="kind")
    labels: tuple[str, ...] = field(name="labels")
    """`start` and `end` for question answering, and `score` for multiple choice."""
    activation: str = field(name="activation")
    """The hidden layer's activation, or empty if there is no hidden layer."""
    separator_count: int = field(name="separators")
    """The number of `[SEP]` tokens between the two texts of the inputs that it was trained on."""
    has_hidden_bias: bool = field(name="hidden_bias", default=True)
    norm_epsilon: float | None = field(name="norm_epsilon", default=None)
    """That of the normalization after the hidden layer, if there is one."""
    mean_pooling: bool = field(name="mean_pooling", default=False)
    """Whether a row is represented by the mean of its hidden states instead of by its `[CLS]`."""


class Backbone(abc.ABC, Generic[Config]):
    model_type: ClassVar[str]
    config_class: type[Config]
    supported_values: ClassVar[Mapping[str, tuple[Any, ...]]]
    """For keys of config.json, the values that are implemented. The first is transformers' default."""
    needs_leading_space: ClassVar[bool] = False
    """Whether a text's first word is tokenized differently from the same word after a space."""

    @abc.abstractmethod
    def convert_config(self, config: Json) -> Config:
        """Converts the content of config.json. Raises `KeyError` for a missing key, `ValueError` for a bad value."""

    def read_vocabulary(self, directory: str) -> Vocabulary:
        return read_vocabulary(directory)

    def normalize_tensor_name(self, name: str) -> str:
        """Removes the differences between checkpoints of the family, such as a task model's prefix."""
        return name

    @abc.abstractmethod
    def map_weight_names(self, config: Config) -> dict[str, list[str]]:
        """Maps each of our weight names to the normalized names of the tensors that are concatenated to form it.

        An embedding table without tensors is one row of zeros.
        """

    def convert_head_config(self, config: Json) -> HeadConfig | None:
        """Returns the trained head that the content of config.json declares, if any."""
        return None

    def map_head_weight_names(self, head: HeadConfig) -> dict[str, list[str]]:
        """Like `map_weight_names`, for `PretrainedHead`."""
        return {}
