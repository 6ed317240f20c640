"""Defines and parses absl flags from a dataclass of settings, and formats their help."""

import dataclasses
import inspect
import itertools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from absl import flags

import headhunter_tf
from headhunter_tf.config.base import Group, Settings, get_value_type
from headhunter_tf.errors import HeadhunterError, suggest_name
from headhunter_tf.storage.output_checks import check_outputs

HELP_FLAGS = ("--help", "-h", "--helpfull")

_DEFINE_FUNCTIONS: dict[Any, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    Sequence: flags.DEFINE_multi_string,
}


def parse_flags(settings_class: type[Group], arguments: Sequence[str]) -> tuple[Group, list[str]]:
    """Returns the settings and the positional arguments."""
    values, fields = flags.FlagValues(), dataclasses.fields(settings_class)
    for field in fields:
        _DEFINE_FUNCTIONS[get_value_type(field)](field.name, None, field.metadata["help"], flag_values=values)
    try:
        expanded = values.read_flags_from_files(list(map(_resolve_bundled_flagfile, arguments)))
        positional_arguments = values(["headhunter", *_expand_bare_tpu_flag(expanded)])[1:]
    except flags.UnrecognizedFlagError as error:
        hint = suggest_name(f"--{error.flagname}", [f"--{field.name}" for field in fields])
        if not error.flagvalue.startswith("--"):
            hint = "Put -- before text that starts with a dash."
        raise HeadhunterError(f"there is no flag {error.flagvalue.partition('=')[0]}", hint=hint) from error
    except flags.Error as error:
        raise HeadhunterError(str(error)) from error
    explicit = {field.name: values[field.name].value for field in fields if values[field.name].present}
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in explicit:
            raise HeadhunterError(f"--{field.name} is missing", hint=field.metadata["help"])
    flagfiles = [
        argument.partition("=")[2] or next_argument
        for argument, next_argument in itertools.zip_longest(arguments, arguments[1:], fillvalue="")
        if argument.partition("=")[0] in ("--flagfile", "-flagfile")
    ]
    check_outputs({name: explicit.get(name) for name in ("output", "report")}, SimpleNamespace(flagfile=flagfiles))
    return settings_class.from_flags(**explicit), positional_arguments


def _expand_bare_tpu_flag(arguments: list[str]) -> list[str]:
    """Allows `--tpu` without a value, which an absl string flag does not."""
    return [
        "--tpu=local" if argument == "--tpu" and next_argument.startswith("--") else argument
        for argument, next_argument in zip(arguments, [*arguments[1:], "--"], strict=False)
    ]


def _resolve_bundled_flagfile(argument: str) -> str:
    """Redirects `--flagfile=flags/NAME.flags` to the package's file if the working directory has none."""
    flag, _, name = argument.partition("=")
    if flag != "--flagfile" or Path(name).parent != Path("flags") or Path(name).exists():
        return argument
    package = Path(headhunter_tf.__file__).parent
    # A wheel has the directory inside the package, and a checkout has it beside the package.
    return next((f"{flag}={root / name}" for root in (package, package.parent) if (root / name).exists()), argument)


def group_fields(settings_class: type[Settings]) -> dict[str, list[dataclasses.Field[Any]]]:
    """Groups the fields by the docstring of the class that first declares each."""
    groups: dict[str, list[dataclasses.Field[Any]]] = {}
    for field in dataclasses.fields(settings_class):
        owner = next(base for base in reversed(settings_class.__mro__) if field.name in inspect.get_annotations(base))
        groups.setdefault((owner.__doc__ or "").rstrip("."), []).append(field)
    return groups


def describe_field(field: dataclasses.Field[Any]) -> str:
    """Returns a flag's help text, with its choices and default."""
    text = field.metadata["help"]
    if choices := field.metadata["choices"]:
        text += f" One of: {', '.join(choices)}."
    if field.default is dataclasses.MISSING:
        return f"{text} Required."
    return text if field.default is False or field.default in (None, (), "") else f"{text} Default: {field.default}."


def format_help(name: str, command: ModuleType) -> str:
    lines = [f"headhunter {name}: {(command.__doc__ or '').strip()}"]
    for title, fields in group_fields(command.Flags).items():
        lines += ["", f"{title}:"]
        for field in fields:
            label = f"  --{field.name}  ".ljust(24)
            lines.append(textwrap.fill(describe_field(field), 100, initial_indent=label, subsequent_indent=" " * 24))
    return "\n".join([*lines, "", "--flagfile=FILE reads flags from a file, one per line. Later flags win."])
