"""How a setting is declared and validated. Each group of settings is an immutable dataclass."""

import dataclasses
import math
import os
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from headhunter_tf.errors import HeadhunterError, suggest_name

Group = TypeVar("Group", bound="Settings")


def define_setting(
    default: Any, help: str, *, choices: Sequence[str] = (), minimum: float = -math.inf, maximum: float = math.inf
) -> Any:
    """Declares a dataclass field. A `default` of `...` makes it required."""
    metadata = {"help": help, "choices": tuple(choices), "minimum": minimum, "maximum": maximum}
    return dataclasses.field(default=dataclasses.MISSING if default is ... else default, metadata=metadata)


def get_value_type(field: dataclasses.Field[Any]) -> Any:
    """Returns `bool`, `int`, `float`, `str`, or `Sequence` for a repeatable setting."""
    annotation = typing.get_args(field.type)[0] if isinstance(field.type, types.UnionType) else field.type
    return typing.get_origin(annotation) or annotation


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Validates each field against its type, choices and range."""

    explicit_names: ClassVar[frozenset[str]] = frozenset()
    """The names that were passed to `from_flags`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _validate_value(field, value))

    @classmethod
    def get_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Like the constructor, but an unknown name raises `HeadhunterError` with a suggestion."""
        for name in flags.keys() - cls.get_names():
            raise HeadhunterError(f"there is no setting {name}", hint=suggest_name(name, cls.get_names()))
        settings = cls(**flags)
        object.__setattr__(settings, "explicit_names", frozenset(flags))
        return settings

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def select_group(self, group: type[Group], **overrides: Any) -> Group:
        """Returns the settings that `group` declares, as an instance of it."""
        return group(**{name: getattr(self, name) for name in group.get_names()} | overrides)

    def reject_non_default(self, names: Iterable[str], reason: str) -> None:
        """Raises if one of `names`, which would have no effect, differs from its default."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for name in names:
            if getattr(self, name) != defaults[name]:
                raise HeadhunterError(f"--{name} {reason}")


def format_flags(values: Mapping[str, Any]) -> list[str]:
    """Returns `--name=value` for each value that is not None, once per element for a repeatable setting."""
    return [
        f"--{name}={element}"
        for name, value in values.items()
        if value is not None
        for element in (value if isinstance(value, tuple | list) else [value])
    ]


def _validate_value(field: dataclasses.Field[Any], value: Any) -> Any:
    value_type, name = get_value_type(field), field.name
    choices, minimum, maximum = (field.metadata[key] for key in ("choices", "minimum", "maximum"))
    if value_type is Sequence:
        return tuple(map(os.fspath, [value] if isinstance(value, str | os.PathLike) else value or ()))
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, int | float if value_type is float else value_type):
        raise HeadhunterError(f"--{name} must be of type {value_type.__name__}, not {value!r}")
    if choices and value not in choices:
        raise HeadhunterError(f"--{name} cannot be {value!r}", hint=suggest_name(str(value), choices))
    if value_type in (int, float) and not (minimum <= value <= maximum and math.isfinite(value)):
        valid_range = f"at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise HeadhunterError(f"--{name} must be {valid_range}, not {value}")
    return value_type(value)
