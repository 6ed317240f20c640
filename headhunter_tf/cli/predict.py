"""Answer a file of questions, with the evidence for each answer."""

import io
import sys
from dataclasses import dataclass

from headhunter_tf.cli.answering import FileFlags, answer_file, load_model
from headhunter_tf.config.answering import OUTPUT_FORMATS
from headhunter_tf.config.base import define_setting
from headhunter_tf.reports.tables import save_answers, write_answers
from headhunter_tf.storage.output_checks import check_outputs


@dataclass(frozen=True, kw_only=True)
class Flags(FileFlags):
    """Output."""

    output: str | None = define_setting(None, "A file to write. Default: standard output.")
    format: str | None = define_setting(
        None,
        "submission is CommonsenseQA's id,letter, or for a reader SQuAD's predictions; text is what ask prints. "
        "Default: csv or jsonl by the file's extension, else jsonl, or submission for a reader without --corpus.",
        choices=OUTPUT_FORMATS,
    )


def run(flags: Flags) -> None:
    check_outputs({"output": flags.output, "report": flags.report}, flags)
    model = load_model(flags)
    answers, formatter = answer_file(model, flags.input, flags.column, flags.report)
    extension = next((name for name in ("csv", "jsonl") if (flags.output or "").lower().endswith(f".{name}")), None)
    output_format = flags.format or extension or model.get_default_format(formatter)
    if flags.output:
        save_answers(answers, formatter, flags.output, output_format)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack characters of the questions.
        write_answers(answers, formatter, sys.stdout, output_format)
