"""The tasks, and lookup of the task of a command, a model, a question or an answer."""

from typing import NamedTuple

from headhunter_tf.config.models import ModelSettings
from headhunter_tf.data.passages import PassageQuestion
from headhunter_tf.data.question import Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.storage.run_directory import RunDirectory, is_run_path
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer
from headhunter_tf.tasks.extractive_qa.api import Reader, has_span_head
from headhunter_tf.tasks.extractive_qa.formatting import ExtractiveQaFormatter
from headhunter_tf.tasks.extractive_qa.inputs import ExtractiveQaInputs
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.api import MultipleChoiceModel
from headhunter_tf.tasks.multiple_choice.formatting import MultipleChoiceFormatter
from headhunter_tf.tasks.multiple_choice.inputs import MultipleChoiceInputs
from headhunter_tf.tasks.trained_model import TrainedModel
from headhunter_tf.tasks.training_inputs import TrainingInputs


class Task(NamedTuple):
    kind: str
    """Names the task in the metrics of a mixed file, and its default model in an export and on a server."""
    question_description: str
    inputs_class: type[TrainingInputs]
    """Reads training data, and resolves settings into a job with the task's features, model, loss and metrics."""
    model_class: type[TrainedModel]
    """Answers with a stored run, through the task's serving signature."""
    question_class: type
    answer_class: type
    formatter: AnswerFormatter


MULTIPLE_CHOICE = Task(
    kind="multiple_choice",
    question_description="questions with options",
    inputs_class=MultipleChoiceInputs,
    model_class=MultipleChoiceModel,
    question_class=Question,
    answer_class=Answer,
    formatter=MultipleChoiceFormatter(),
)
EXTRACTIVE_QA = Task(
    kind="open",
    question_description="questions without options",
    inputs_class=ExtractiveQaInputs,
    model_class=Reader,
    question_class=PassageQuestion,
    answer_class=PassageAnswer,
    formatter=ExtractiveQaFormatter(),
)
TASKS = (MULTIPLE_CHOICE, EXTRACTIVE_QA)


def get_task_for_training(settings: ModelSettings) -> Task:
    return next(task for task in TASKS if settings.task_name in task.inputs_class.task_name_values)


def get_task_for_model(model: str) -> Task:
    for task in TASKS:
        if model == task.model_class.default_model:  # This needs no request to the hub.
            return task
    if not is_run_path(model):
        return EXTRACTIVE_QA if has_span_head(model) else MULTIPLE_CHOICE
    name = RunDirectory(model).read_manifest().task
    for task in TASKS:
        if task.model_class.task == name:
            return task
    raise HeadhunterError(f"its task, {name!r}, is not known", file=model, hint="Upgrade Headhunter.")


def get_task_for_question(question: object) -> Task:
    return next(task for task in TASKS if isinstance(question, task.question_class))


def get_task_for_answer(answer: object) -> Task:
    return next(task for task in TASKS if isinstance(answer, task.answer_class))
