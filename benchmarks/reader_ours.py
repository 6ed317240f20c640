"""Our BiDAF in the reader's speed benchmark: the real training loop, and the public API from text to text."""

import dataclasses
import math
import os

import tensorflow as tf

from benchmarks.reader_speed import BATCH_SIZE, Workload
from headhunter_tf import Reader
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.data.passages import write_squad
from headhunter_tf.tasks.extractive_qa.inputs import ExtractiveQaInputs
from headhunter_tf.training.devices import find_devices
from headhunter_tf.training.loop import TrainingLoop


class HeadhunterSystem:
    def __init__(self, name: str, workload: Workload) -> None:
        self._questions = workload.questions
        train_file, dev_file = (os.path.join(workload.temporary_directory, file) for file in ("train.json", "dev.json"))
        write_squad(self._questions, train_file)
        # The dev texts differ because a training question that the dev set repeats is dropped.
        dev_questions = [dataclasses.replace(each, text=f"Dev: {each.text}") for each in self._questions[:BATCH_SIZE]]
        write_squad(dev_questions, dev_file)
        settings = TrainSettings(
            task_name="squad",
            reader="bidaf",
            train_file=train_file,
            dev_file=dev_file,
            word_vectors=workload.vectors_file,
            hidden_size=workload.hidden_size,
            rnn=workload.rnn,
            max_length=2048,  # The peers have no windows.
            train_batch_size=BATCH_SIZE,
            num_train_epochs=1000,
            learning_rate=1e-4,
            output_dir=workload.temporary_directory,
            save_model_name=name,
        )
        devices = find_devices(None)
        job = ExtractiveQaInputs(settings).create_job(settings, devices.replica_count)
        self._run = job.run
        with job.run.open_for_training(job.manifest, job.save_assets):
            self._loop = TrainingLoop(job, job.create_trainable(job.manifest.model, devices), devices)
            self._loop._evaluate_model()  # Saves a model for inference.
        self._reader = Reader.load(job.run.path)

    def count_parameters(self) -> int:
        with self._run.open_best_model() as (weights, _):
            return sum(value.size for name, value in weights.items() if name != "embedding/frozen")

    def train_epoch(self) -> None:
        for _ in range(math.ceil(len(self._questions) / BATCH_SIZE)):
            self._loop.trainer.train(tf.constant(1))

    def answer_questions(self, question_count: int) -> list[str]:
        return [answer.best.text for answer in self._reader.predict(self._questions[:question_count])]
