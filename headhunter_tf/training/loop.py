"""The training loop: steps, evaluation, best-model selection, checkpoints and resuming."""

import math
import time

import orbit
import tensorflow as tf
from absl import logging

from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.modeling.weights import get_named_weights
from headhunter_tf.storage.manifest import Json
from headhunter_tf.training import batch_schedule
from headhunter_tf.training.checkpoints import CheckpointStore
from headhunter_tf.training.datasets import create_distributed_dataset
from headhunter_tf.training.devices import Devices
from headhunter_tf.training.evaluator import Evaluator
from headhunter_tf.training.interruption import create_exit_exception, defer_signals
from headhunter_tf.training.job import Trainable, TrainingJob
from headhunter_tf.training.optimizer import create_optimizer
from headhunter_tf.training.progress import show_progress
from headhunter_tf.training.trainer import Trainer


class TrainingLoop:
    """Continues from the run's latest checkpoint. Only the chief writes, and all workers take the same decisions."""

    def __init__(self, job: TrainingJob, trainable: Trainable, devices: Devices) -> None:
        self._job, self._trainable, self._devices = job, trainable, devices
        hardware, batching, strategy = job.hardware, trainable.batching, devices.strategy
        train_tokens, dev_tokens = trainable.train_examples.token_counts, trainable.dev_examples.token_counts
        train_spec, dev_spec = (
            devices.create_microbatch_spec(hardware, size, count, batching.cpu_microbatch_tokens / tokens.mean())
            for tokens, size, count in [
                (train_tokens, hardware.train_batch_size, hardware.gradient_accumulation_steps),
                (dev_tokens, hardware.eval_batch_size or hardware.train_batch_size, 1),
            ]
        )
        update_size, epochs = hardware.get_update_size(devices.replica_count), job.optimizer.num_train_epochs or 1
        train_schedule = batch_schedule.create_training_schedule(
            train_tokens, update_size, epochs, job.optimizer.seed, train_spec, batching.sorted_update_count
        )
        dev_schedule = batch_schedule.create_evaluation_schedule(dev_tokens, dev_spec)
        self.step_count = len(train_schedule)
        self._steps_per_epoch = math.ceil(len(train_tokens) / update_size)
        self._dev_microbatch_count = dev_schedule.shape[1]
        policy = devices.get_precision_policy(hardware)
        logging.info(
            f"{self.step_count} updates of {update_size} questions at a rate of {job.optimizer.learning_rate:g}, "
            f"on {devices.replica_count} {devices.device_type} in {policy}"
        )

        with strategy.scope():
            variables = trainable.model.trainable_variables
            self.optimizer = create_optimizer(job.optimizer, self.step_count, variables, policy == "mixed_float16")
            self._checkpoints = CheckpointStore(job.run.checkpoint_directory, trainable.model, self.optimizer)
            self.step = self._checkpoints.restore_latest()
        if len(devices.gather_from_workers(self.step)) > 1:
            hint = "Put --output_dir where all of them can read it."
            raise HeadhunterError("the workers see different checkpoints", file=job.run.path, hint=hint)
        static = devices.needs_static_shapes(hardware)
        train_data = create_distributed_dataset(strategy, trainable.train_examples, train_schedule, static, self.step)
        dev_data = create_distributed_dataset(strategy, trainable.dev_examples, dev_schedule, static)
        xla = hardware.xla and devices.device_type != "TPU"  # TPUStrategy compiles by itself.
        with strategy.scope():
            self.trainer = Trainer(trainable, self.optimizer, train_data, job.optimizer, train_spec, xla)
            self._evaluator = Evaluator(trainable, dev_data, xla)
        self._best_metrics = job.run.read_best_metrics() if job.run.has_model() else {}
        self._recent_losses: list[float] = []
        log_directory = job.run.log_directory if devices.is_chief else None
        self._summaries = orbit.utils.SummaryManager(log_directory, tf.summary.scalar, self.optimizer.iterations)

    def run(self) -> Json:
        """Returns the best model's dev metrics, with `finished` and this process's `train_seconds`."""
        if self.step:
            logging.info("Resuming from step %d", self.step)
        hardware = self._job.hardware
        last_step = min(self.step_count, hardware.stop_at_step or self.step_count)
        start_time = save_time = time.monotonic()
        with defer_signals() as get_signal, show_progress(self.step, self.step_count) as update_progress:
            if self.step and self._get_next_evaluation_step(self.step - 1) == self.step:
                self._evaluate_model()  # A signal may have arrived between this step and its evaluation.
            while self.step < last_step:
                evaluation_step = min(last_step, self._get_next_evaluation_step(self.step))
                loss = self._train_steps(evaluation_step - self.step)
                update_progress(self.step, loss)
                if signal_number := max(self._devices.gather_from_workers(get_signal())):
                    self._save_checkpoint()
                    logging.warning("Stopped at step %d. Run the same command to resume.", self.step)
                    raise create_exit_exception(signal_number)
                if self.step == evaluation_step:
                    self._evaluate_model()
                if self.step == last_step or time.monotonic() - save_time >= hardware.checkpoint_seconds:
                    self._save_checkpoint()
                    save_time = time.monotonic()
        seconds = round(time.monotonic() - start_time, 1)
        return {**self._best_metrics, "finished": self.step == self.step_count, "train_seconds": seconds}

    def _save_checkpoint(self) -> None:
        if self._devices.is_chief:
            self._job.run.check_lock()
            self._checkpoints.save_latest()

    def _get_next_evaluation_step(self, step: int) -> int:
        intervals = (self._steps_per_epoch, self._job.hardware.check_loss_step or self._steps_per_epoch)
        return min(self.step_count, *(step + interval - step % interval for interval in intervals))

    def _train_steps(self, max_steps: int) -> float:
        steps_per_call = self._job.hardware.steps_per_call or (20 if self._devices.device_type == "TPU" else 1)
        loss = self.trainer.train(tf.constant(min(max_steps, steps_per_call)))
        self.step += min(max_steps, steps_per_call)
        if math.isnan(loss):
            hint = "The last checkpoint is intact. Start a run with a lower --learning_rate."
            raise InfeasibleSettingsError(f"the loss is not finite at step {self.step}", hint=hint)
        if math.isfinite(loss):
            self._recent_losses.append(loss)
            self._summaries.write_summaries({"train": {"loss": loss}})
        return loss

    def _evaluate_model(self) -> None:
        metrics, best = self._evaluator.evaluate(tf.constant(self._dev_microbatch_count)), self._best_metrics
        loss, (name, maximum) = metrics["loss"], self._job.selection_metric
        if not math.isfinite(loss):
            hint = "Lower --learning_rate."
            raise InfeasibleSettingsError(f"the dev loss is not finite at step {self.step}", hint=hint)
        self._summaries.write_summaries({"dev": {name: metrics[name], "loss": loss}})
        self._summaries.flush()
        logging.info("Step %d: dev %s %.1f%%, loss %.3f", self.step, name, 100 * metrics[name] / maximum, loss)
        losses, self._recent_losses = self._recent_losses[len(self._recent_losses) // 2 :], []
        is_past_start = losses and self.step >= self.step_count / 4
        if is_past_start and self._trainable.is_at_chance(sum(losses) / len(losses), metrics):
            logging.warning("The model is still at chance. Check the answers, or try another --learning_rate.")
        if not best or (metrics[name], -loss) > (best[name], -best["loss"]):
            self._best_metrics = {**metrics, "step": self.step}
            if self._devices.is_chief:
                weights = {key: weight.numpy() for key, weight in get_named_weights(self._trainable.model).items()}
                self._job.run.save_best_model(weights, self._best_metrics)
