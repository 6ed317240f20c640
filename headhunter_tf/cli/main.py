"""The `headhunter` command: dispatches to a subcommand, and turns errors into messages and exit codes."""

import importlib
import itertools
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import absl.logging

import headhunter_tf
from headhunter_tf import runtime
from headhunter_tf.cli import flags
from headhunter_tf.errors import HeadhunterError, suggest_name

COMMANDS = ("train", "evaluate", "predict", "ask", "serve", "retrieve", "index", "export", "tune", "augment", "cache")


def import_command(name: str) -> ModuleType:
    """Returns a module with a docstring, a dataclass `Flags` and a function `run`."""
    if name not in COMMANDS:
        raise HeadhunterError(f"there is no command {name!r}", hint=suggest_name(name, COMMANDS))
    return importlib.import_module(f"headhunter_tf.cli.{name}")


def run_program(arguments: Sequence[str] | None = None) -> int:
    """Runs `main` with process-wide tuning. It is the entry point of the executable."""
    with runtime.tune_process():
        return main(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    name, *command_arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if name in flags.HELP_FLAGS:
            print(_format_overview())
        elif name == "--version":
            from importlib.metadata import version

            print(version("headhunter-tf"))
        elif set(flags.HELP_FLAGS) & set(itertools.takewhile("--".__ne__, command_arguments)):
            print(flags.format_help(name, import_command(name)))
        else:
            _log_to_stderr()
            module = import_command(name)
            settings, positionals = flags.parse_flags(module.Flags, command_arguments)
            if positionals and name != "ask":
                raise HeadhunterError(f"{positionals[0]!r} is not a flag", hint=f"See: headhunter {name} --help")
            module.run(settings, *positionals)
            sys.stdout.flush()
    except HeadhunterError as error:
        print(f"headhunter: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # A consumer such as `head` closed the pipe. Python would report that again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"headhunter: {error}", file=sys.stderr)
        return 1
    return 0


def _format_overview() -> str:
    lines = [f"  {name:10}{(import_command(name).__doc__ or '').splitlines()[0]}" for name in COMMANDS]
    return "\n".join(["Usage: headhunter COMMAND [FLAGS]", "", *lines, "", "For its flags: headhunter COMMAND --help"])


def _log_to_stderr() -> None:
    """Shows our log messages, but only the errors of the libraries that share absl's logger."""
    package_directory = str(Path(headhunter_tf.__file__).parent)
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.pathname.startswith(package_directory) or record.levelno >= logging.ERROR)
    logging.basicConfig(handlers=[handler], format="%(message)s")
    # Before absl.logging is imported, getLogger("absl") would create a logger that misreports `record.pathname`.
    absl.logging.get_absl_logger().setLevel(logging.INFO)
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
