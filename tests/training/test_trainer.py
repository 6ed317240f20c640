"""An update does not depend on how it is divided among microbatches, replicas and workers."""

import json
import os
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.config.base import format_flags
from headhunter_tf.training.devices import Devices, find_devices
from headhunter_tf.training.fit import run_training_job
from headhunter_tf.training.loop import TrainingLoop
from tests.support import COMMAND, create_job, create_train_flags, find_free_port, write_dataset
from tests.tiny import assert_weights_close, read_latest_checkpoint

pytestmark = pytest.mark.slow

# Adam scales even a gradient that is only rounding error up to a full step, unless epsilon is far above it.
RUN_FLAGS = {"dropout": 0.0, "adam_epsilon": 1e-4, "max_grad_norm": 0.02, "learning_rate": 3e-3, "num_train_epochs": 2}
TWO_REPLICA_FLAGS = {"train_batch_size": 2, "gradient_accumulation_steps": 3}
FP16_FLAGS = {"fp16": True, "precision": "auto"}


class RunResult(NamedTuple):
    metrics: dict
    tensors: dict


@pytest.fixture(scope="module")
def uneven_dataset(tmp_path_factory):
    """The last update of an epoch and the last dev batch have one question, so one of two replicas gets none."""
    return write_dataset(tmp_path_factory.mktemp("dataset"), train_count=61, dev_count=13)


@pytest.fixture
def flags(uneven_dataset, tmp_path):
    return create_train_flags(uneven_dataset, tmp_path, train_batch_size=12, **RUN_FLAGS)


@pytest.fixture(scope="module")
def single_batch_result(uneven_dataset, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("runs")
    return run_training(create_train_flags(uneven_dataset, output_directory, train_batch_size=12, **RUN_FLAGS))


def create_mirrored_devices():
    return Devices(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), "CPU")


def run_training(flags, devices=None):
    devices = devices or find_devices(None)
    job = create_job(flags, devices.replica_count)
    return RunResult(run_training_job(job, devices), read_latest_checkpoint(job.run.path))


def create_job_and_trainable(flags, devices):
    job = create_job(flags, devices.replica_count)
    return job, job.create_trainable(job.manifest.model, devices)


def assert_results_close(actual, expected):
    assert_weights_close(actual.tensors, expected.tensors, atol=1e-5)
    for name in ("accuracy", "count", "loss", "step"):
        assert actual.metrics[name] == pytest.approx(expected.metrics[name], abs=1e-5)


def test_gradient_clipping_affects_these_runs(flags, single_batch_result):
    unclipped, clipped = run_training(flags | {"max_grad_norm": 0}).tensors, single_batch_result.tensors
    assert max(np.abs(unclipped[name] - clipped[name]).max() for name in clipped if "slots/" not in name) > 1e-3


def test_gradient_accumulation_matches_single_batch(flags, single_batch_result):
    result = run_training(flags | {"train_batch_size": 4, "gradient_accumulation_steps": 3})
    assert_results_close(result, single_batch_result)


def test_two_replicas_match_single_batch(flags, single_batch_result):
    assert_results_close(run_training(flags | TWO_REPLICA_FLAGS, create_mirrored_devices()), single_batch_result)


def test_two_replica_run_resumes_on_one_replica(flags, single_batch_result, caplog):
    paused = run_training(flags | TWO_REPLICA_FLAGS | {"stop_at_step": 6}, create_mirrored_devices())
    assert not paused.metrics["finished"]
    with caplog.at_level("INFO", "absl"):
        assert_results_close(run_training(flags), single_batch_result)
    assert "Resuming from step 6" in caplog.text


def test_two_worker_processes_match_single_batch(flags, tmp_path, single_batch_result):
    cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
    tf_configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    command = [*COMMAND, "train", *format_flags(flags | TWO_REPLICA_FLAGS)]
    workers = [
        subprocess.Popen(command, env=os.environ | {"TF_CONFIG": tf_config}, stdout=subprocess.PIPE)
        for tf_config in tf_configs
    ]
    try:
        worker_metrics = [json.loads(worker.communicate(timeout=300)[0]) for worker in workers]
        assert [worker.returncode for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for metrics in worker_metrics:
        assert_results_close(RunResult(metrics, read_latest_checkpoint(tmp_path / "headhunter")), single_batch_result)


def test_static_shapes_compile_once_and_match_dynamic_shapes(flags, single_batch_result):
    flags |= {"xla": True, "steps_per_call": 4, "train_batch_size": 6, "gradient_accumulation_steps": 2}
    devices = find_devices(None)
    job, trainable = create_job_and_trainable(flags, devices)
    loop = TrainingLoop(job, trainable, devices)
    assert_results_close(RunResult(loop.run(), read_latest_checkpoint(job.run.path)), single_batch_result)
    # XLA compiles once for each input shape, and this single trace accepts only one shape.
    assert loop.trainer.accumulate_gradients.experimental_get_tracing_count() == 1
    for spec in loop.trainer.train_dataset.element_spec.values():
        assert spec.shape.is_fully_defined()
        assert spec.dtype == tf.int32


def test_fp16_run_resumes_in_float32_and_back(flags):
    fp16_tensors = run_training(flags | FP16_FLAGS | {"stop_at_step": 2}).tensors
    float32_tensors = run_training(flags | {"stop_at_step": 4}).tensors
    assert fp16_tensors.keys() - float32_tensors.keys() == {"loss_scale/value", "loss_scale/good_steps"}
    devices = find_devices(None)
    job, trainable = create_job_and_trainable(flags | FP16_FLAGS, devices)
    job.run.check_compatible(job.manifest)
    assert TrainingLoop(job, trainable, devices).step == 4
    np.testing.assert_array_equal(trainable.model.scorer.head.kernel, float32_tensors["head/kernel"])


def test_fp16_overflow_on_one_replica_skips_update_on_both(flags):
    flags |= FP16_FLAGS | {"gradient_checkpointing": True, "train_batch_size": 6, "num_train_epochs": 4}
    devices, overflow_factor = create_mirrored_devices(), tf.Variable(0.0)
    job, trainable = create_job_and_trainable(flags, devices)
    model, compute_losses = trainable.model, trainable.compute_losses

    def scale_losses_of_second_replica(batch, seed):
        return compute_losses(batch, seed) * (1 + overflow_factor * tf.cast(batch["batch_index"] % 2, tf.float32))

    trainable.compute_losses = scale_losses_of_second_replica
    loop = TrainingLoop(job, trainable, devices)
    assert model.joint_encoder.encoder.transformer_layers[0].intermediate.compute_dtype == "float16"

    def train_steps(step_count):
        """Returns the loss and the largest change of a weight."""
        before = model.get_weights()
        loss = loop.trainer.train(tf.constant(step_count))
        return loss, max(np.abs(old - new).max() for old, new in zip(before, model.get_weights(), strict=True))

    loss, max_change = train_steps(12)
    assert np.isfinite(loss) and 1e-3 < max_change < 1
    loss_scale = float(loop.optimizer.loss_scale)
    overflow_factor.assign(1e9)
    assert train_steps(1)[1] == 0
    assert loop.optimizer.loss_scale == loss_scale / 2
    overflow_factor.assign(0)
    assert 0 < train_steps(1)[1] < 1
