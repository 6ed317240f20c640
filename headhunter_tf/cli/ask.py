"""Answer one question, and show the evidence.

headhunter ask --corpus=docs "Which expense is NOT reimbursed?" hotels "traffic fines" trains
headhunter ask --corpus=docs "Who founded the company?"
headhunter ask --model=runs/mine "Where is milk kept cold?" oven fridge drawer
headhunter ask --model=runs/reader "Where is milk kept?" --context="Milk is kept in the fridge."
"""

import json
from dataclasses import dataclass

from headhunter_tf.cli.answering import load_model, log_warning
from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.base import define_setting
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.tasks.registry import get_task_for_question
from headhunter_tf.tasks.router import create_question


@dataclass(frozen=True, kw_only=True)
class Flags(AnswerSettings):
    """Single question."""

    context: str = define_setting("", "A passage that precedes the question, or that a reader answers from.")
    concept: str = define_setting("", "The question's topic, to guide retrieval.")
    json: bool = define_setting(False, "Print the answer as predict does.")


def run(flags: Flags, *arguments: str) -> None:
    if len(arguments) in (0, 2):
        raise HeadhunterError("give the question, in quotes, and then at least two options or none")
    question = create_question(arguments[0], arguments[1:], flags.context, flags.concept)
    model, task = load_model(flags), get_task_for_question(question)
    model.check_model_is_used([task])
    (answer,) = model.predict([question])
    if flags.json:
        log_warning(answer)
        print(json.dumps(answer.to_json()))
    else:
        task.formatter.print_answer(answer)
