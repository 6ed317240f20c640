"""Headhunter in the speed benchmark, through the code that users run."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchmarks.workload import MATMUL_SHAPE, Workload, measure_matmul_flops
from headhunter_tf import Headhunter, Question
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.exporting.session import SessionPredictor
from headhunter_tf.inference.local import EAGER_QUESTION_COUNT
from headhunter_tf.modeling.weights import add_initial_weights
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice.featurizer import Featurizer, get_bi_encoder_batch
from headhunter_tf.tasks.multiple_choice.inputs import MultipleChoiceInputs, resolve_model_config
from headhunter_tf.tasks.multiple_choice.models import create_model
from headhunter_tf.tasks.multiple_choice.signature import encode_inputs
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans, tokenize_inputs
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.training.devices import find_devices
from headhunter_tf.training.loop import TrainingLoop

_FLAGS: dict[str, dict[str, Any]] = {"defaults": {}, "saved-model": {}, "cross": {"task_name": "rerank_csqa"}}


class _HeadhunterSystem:
    def __init__(self, name: str, workload: Workload) -> None:
        self.workload = workload
        directory, questions = Path(workload.temporary_directory), workload.questions
        # The dev set is never evaluated. Its text differs because a training question that it repeats is dropped.
        dev_question = dataclasses.replace(questions[0], text=f"Dev: {questions[0].text}")
        self.settings = TrainSettings(
            train_file=_write_questions(questions, directory / "train.jsonl"),
            dev_file=_write_questions([dev_question], directory / "dev.jsonl"),
            origin_model=workload.checkpoint_directory,
            cs_len=workload.fact_count,
            precision=workload.precision,
            train_batch_size=len(questions),
            num_train_epochs=1000,
            learning_rate=1e-5,
            output_dir=str(directory),
            save_model_name=name,
            cache_dir=str(directory),
            **_FLAGS[name],
        )
        self.inputs = MultipleChoiceInputs(self.settings)
        self.config = resolve_model_config(self.inputs.create_resolver(self.settings), self.inputs.checkpoint)
        self.run_directory = RunDirectory(self.settings.run_directory)

    def count_token_layers(self) -> float:
        vocabulary = self.inputs.vocabulary
        texts = {name: tf.constant(column) for name, column in encode_inputs(self.workload.questions).items()}
        spans = TokenSpans.from_lengths(*tokenize_inputs(Tokenizer(vocabulary), **texts))
        featurizer = Featurizer(self.config, vocabulary)
        batch = featurizer.create_batch(featurizer.select_facts(spans).spans)
        joint_tokens, cls_tokens = (int(tf.size(batch.get(name, ()))) for name in ("token_ids", "cls_positions"))
        bi_encoder_tokens = int(tf.size(get_bi_encoder_batch(batch).get("token_ids", ())))
        # A joint layout's last layer computes keys and values, a sixth of the work, for all tokens, and the rest
        # only for the [CLS] tokens.
        skipped_token_layers = (joint_tokens - cls_tokens) * 5 / 6
        return (joint_tokens + bi_encoder_tokens) * self.config.encoder.layer_count - skipped_token_layers

    def measure_peak_flops(self) -> float:
        left, right = (tf.random.normal(MATMUL_SHAPE[n : n + 2], dtype=self.workload.precision) for n in (0, 1))
        return measure_matmul_flops(lambda: left @ right)


class Training(_HeadhunterSystem):
    def __init__(self, name: str, workload: Workload) -> None:
        super().__init__(name, workload)
        devices = find_devices(None)
        job = self.inputs.create_job(self.settings, devices.replica_count)
        self._loop = TrainingLoop(job, job.create_trainable(job.manifest.model, devices), devices)

    def process_questions(self, question_count: int) -> None:
        self._loop.trainer.train(tf.constant(1))


class Answering(_HeadhunterSystem):
    def __init__(self, name: str, workload: Workload) -> None:
        super().__init__(name, workload)
        self._model = Headhunter.load(self.run_directory.path, precision=workload.precision)
        self._session = SessionPredictor(self.run_directory.get_path("export/1")) if name == "saved-model" else None
        for _ in range(EAGER_QUESTION_COUNT + 1):  # Traces the graph, however small the workload.
            self.process_questions(1)

    def process_questions(self, question_count: int) -> None:
        questions = self.workload.questions[:question_count]
        if self._session:
            self._session(encode_inputs(questions))
        else:
            list(self._model.predict(questions))


def write_run(name: str, workload: Workload) -> None:
    """Saves an untrained model for `Answering`. Call it in a separate process, so that its memory is not counted."""
    system = _HeadhunterSystem(name, workload)
    weights = add_initial_weights(create_model(system.config), system.inputs.checkpoint.read_weights(), seed=0)
    job = system.inputs.create_job(system.settings, replica_count=1)
    with job.run.open_for_training(job.manifest, job.save_assets):
        job.run.save_best_model(weights, {"temperature": 1.0})
    if name == "saved-model":
        Headhunter.load(job.run.path).export(job.run.get_path("export"), precision=workload.precision)


def _write_questions(questions: list[Question], path: Path) -> str:
    path.write_text("".join(json.dumps(question.to_json()) + "\n" for question in questions))
    return str(path)
