"""Print the accuracy on a file's multiple-choice questions, and the F1 on its open ones, as one JSON line."""

import json
from dataclasses import dataclass

from headhunter_tf import api
from headhunter_tf.cli.answering import FileFlags, check_has_labels, evaluate_file, load_model
from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.base import define_setting
from headhunter_tf.storage.output_checks import check_outputs


@dataclass(frozen=True, kw_only=True)
class Flags(FileFlags):
    """Existing predictions."""

    predictions: str | None = define_setting(
        None, "Score this file instead of a model: a JSON object of answers by id."
    )


def run(flags: Flags) -> None:
    if flags.predictions:
        flags.reject_non_default([*AnswerSettings.get_names(), "report"], "has no effect with --predictions")
        questions = api.read_squad(flags.input, flags.column)
        check_has_labels(questions, flags.input, flags.column)
        print(json.dumps(api.score(questions, flags.predictions)))
    else:
        check_outputs({"report": flags.report}, flags)
        model = load_model(flags)
        print(json.dumps(evaluate_file(model, flags.input, flags.column, flags.report)))
