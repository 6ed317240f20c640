"""Prints the flag reference, `docs/flags.md`, from the settings."""

from collections import defaultdict

from headhunter_tf.cli import flags
from headhunter_tf.cli.main import COMMANDS, import_command


def format_reference() -> str:
    sections: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for command in COMMANDS:
        for title, fields in flags.group_fields(import_command(command).Flags).items():
            for field in fields:
                sections[title][field.name, flags.describe_field(field).replace("<", "&lt;")].append(command)
    lines = ["# Flags", "", "`headhunter COMMAND --help` prints the same. `--flagfile=FILE` reads flags from a file."]
    for title, rows in sections.items():
        lines += ["", f"## {title}", "", "| Flag | Commands | Meaning |", "|---|---|---|"]
        lines += [f"| `--{name}` | {', '.join(commands)} | {text} |" for (name, text), commands in rows.items()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_reference())
