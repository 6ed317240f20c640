"""The settings that `tune` varies, and their values. No TensorFlow."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from headhunter_tf.config.base import get_value_type
from headhunter_tf.config.models import ModelSettings, MultipleChoiceSettings, ReaderSettings
from headhunter_tf.config.training import OptimizerSettings, TrainSettings
from headhunter_tf.errors import HeadhunterError, suggest_name

_GROUPS = (ModelSettings, MultipleChoiceSettings, ReaderSettings, OptimizerSettings)
_NAMES = {"hidden_size", "train_batch_size", *(name for group in _GROUPS for name in group.get_names())}
_SEARCHABLE_TYPES = {
    field.name: get_value_type(field)
    for field in dataclasses.fields(TrainSettings)
    if field.name in _NAMES and get_value_type(field) in (int, float)
}


@dataclass(frozen=True)
class Dimension:
    name: str
    values: list[float]
    is_range: bool
    """Whether `values` are the bounds of a range rather than a list of choices."""


def parse_search_space(specifications: Iterable[str]) -> list[Dimension]:
    """Parses values of `--search`."""
    space = list(map(_parse_dimension, specifications))
    if not space or len({dimension.name for dimension in space}) < len(space):
        raise HeadhunterError("--search must name at least one setting, and none twice")
    for dimension in space:
        for value in dimension.values:
            TrainSettings.from_flags(**{dimension.name: value})  # Validates the value's range.
    return space


def _parse_dimension(specification: str) -> Dimension:
    name, _, text = (part.strip() for part in specification.partition("="))
    if name not in _SEARCHABLE_TYPES:
        raise HeadhunterError(f"--search cannot vary {name!r}", hint=suggest_name(name, _SEARCHABLE_TYPES))
    is_range = ".." in text
    try:
        values = [_SEARCHABLE_TYPES[name](value) for value in text.split(".." if is_range else ",")]
        if is_range and (len(values) != 2 or values[0] >= values[1]):
            raise ValueError("a range has two bounds, the lower first")
    except ValueError as error:
        hint = "Write NAME=A,B,C or NAME=LOW..HIGH."
        raise HeadhunterError(f"--search={specification}: {error}", hint=hint) from error
    return Dimension(name, values, is_range)
