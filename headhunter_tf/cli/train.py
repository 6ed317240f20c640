"""Train a model. The same command resumes an interrupted run."""

import json
from dataclasses import dataclass

from headhunter_tf import api
from headhunter_tf.cli.answering import answer_file, evaluate_file, load_model
from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.base import define_setting
from headhunter_tf.config.common import CorpusSettings
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.reports.tables import save_answers
from headhunter_tf.storage import paths
from headhunter_tf.storage.output_checks import check_outputs
from headhunter_tf.tasks.registry import get_task_for_model, get_task_for_training


@dataclass(frozen=True, kw_only=True)
class Flags(TrainSettings):
    """Evaluation instead of training, as in the paper's command lines."""

    dev: bool = define_setting(False, "Evaluate the run on the dev file.")
    test: bool = define_setting(False, "Write the run's submission for the test file into its directory.")
    test_file: str | None = define_setting(None, "The questions for --test. Default: those of --dataset.")


def run(flags: Flags) -> None:
    if not flags.dev and not flags.test:
        print(json.dumps(api.train(**flags.select_group(TrainSettings).to_dict())))
        return
    corpus = flags.select_group(CorpusSettings).to_dict()
    settings = AnswerSettings(model=flags.run_directory, cs_len=flags.dev_cs_len, precision=flags.precision, **corpus)
    file_name = get_task_for_model(flags.run_directory).formatter.submission_file_name
    submission_path = paths.join(flags.run_directory, file_name)
    check_outputs({"output_dir": submission_path if flags.test else None}, flags)
    model = load_model(settings)
    if flags.dev:
        print(json.dumps(evaluate_file(model, _get_split_file(flags, "dev", flags.dev_file), flags.column)))
    if flags.test:
        answers, formatter = answer_file(model, _get_split_file(flags, "test", flags.test_file), flags.column)
        save_answers(answers, formatter, submission_path, "submission")
        print(submission_path)


def _get_split_file(flags: Flags, split: str, explicit_path: str | None) -> str:
    if flags.train_file and not explicit_path:
        raise HeadhunterError(f"--{split} needs --{split}_file when the run has its own --train_file")
    return explicit_path or get_task_for_training(flags).inputs_class.get_dataset_file(flags, split)
