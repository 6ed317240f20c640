"""Runs a training job in its run directory."""

import contextlib
import re

import tensorflow as tf
from absl import logging

from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.storage.manifest import Json
from headhunter_tf.training.devices import Devices
from headhunter_tf.training.job import TrainingJob
from headhunter_tf.training.loop import TrainingLoop


def run_training_job(job: TrainingJob, devices: Devices) -> Json:
    """Starts or resumes the run, unless it is finished, and returns its metrics."""
    run = job.run
    run.check_compatible(job.manifest)
    if metrics := run.read_final_metrics():
        logging.info("%s is already finished", run.path)
        return metrics

    # A resumed run keeps its stored config, whose constants may differ from this release's.
    model_config = (run.read_manifest() if run.has_progress() else job.manifest).model
    with run.open_for_training(job.manifest, job.save_assets) if devices.is_chief else contextlib.nullcontext():
        try:
            metrics = TrainingLoop(job, job.create_trainable(model_config, devices), devices).run()
        except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
            # TensorFlow raises the same type for a full disk and for full memory.
            if not re.search("OOM|memory", error.message, re.IGNORECASE):
                raise HeadhunterError(f"a file cannot be written: {error.message}") from error
            raise InfeasibleSettingsError(
                "the device ran out of memory",
                hint="Trade --train_batch_size for --gradient_accumulation_steps, lower --eval_batch_size, "
                "or add --gradient_checkpointing.",
            ) from error
        if metrics["finished"] and devices.is_chief:
            run.mark_finished(metrics)
    return metrics
