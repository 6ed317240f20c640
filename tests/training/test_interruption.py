import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import tensorflow as tf

import headhunter_tf
from headhunter_tf.config.base import format_flags
from headhunter_tf.training.trainer import Trainer
from tests.support import COMMAND, create_train_flags
from tests.tiny import assert_weights_close, read_best_weights, read_latest_checkpoint

pytestmark = pytest.mark.slow

RUN_FLAGS = {"train_batch_size": 4, "num_train_epochs": 3, "dropout": 0.1}
STEPS_PER_EPOCH = 48


def read_saved_step(output_directory):
    prefix = tf.train.latest_checkpoint(f"{output_directory}/headhunter/checkpoints")
    return int(prefix.rpartition("-")[2]) if prefix else 0


def interrupt_training(flags, signal_number, delay_seconds):
    """Sends the signal `delay_seconds` after the first new checkpoint, and returns the log and the exit code."""
    initial_step = read_saved_step(flags["output_dir"])
    process = subprocess.Popen([*COMMAND, "train", *format_flags(flags)], stderr=subprocess.PIPE, text=True)
    try:
        while read_saved_step(flags["output_dir"]) <= initial_step and process.poll() is None:
            time.sleep(0.01)
        time.sleep(delay_seconds)
        process.send_signal(signal_number)
        return process.communicate(timeout=120)[1], process.returncode
    finally:
        process.kill()


def test_run_killed_at_random_times_matches_uninterrupted_run(dataset_directory, tmp_path):
    expected_flags = create_train_flags(dataset_directory, tmp_path / "uninterrupted", **RUN_FLAGS)
    expected_run = headhunter_tf.train(**expected_flags)["model"]
    # With a checkpoint after every step, most signals arrive during a save.
    flags = create_train_flags(dataset_directory, tmp_path, **RUN_FLAGS, checkpoint_seconds=0)
    rng, resumed_steps = random.Random(0), []
    for signal_number in [signal.SIGKILL] * 3 + [signal.SIGTERM]:
        log, exit_code = interrupt_training(flags, signal_number, delay_seconds=rng.uniform(0, 0.5))
        assert exit_code == (-signal.SIGKILL if signal_number == signal.SIGKILL else 128 + signal.SIGTERM), log
        resumed_steps += map(int, re.findall(r"Resuming from step (\d+)", log))
    assert len(resumed_steps) == 3 and any(step % STEPS_PER_EPOCH for step in resumed_steps)
    assert f"Stopped at step {read_saved_step(tmp_path)}." in log

    resumed_run = headhunter_tf.train(**flags | {"checkpoint_seconds": 300})["model"]
    assert_weights_close(read_latest_checkpoint(resumed_run), read_latest_checkpoint(expected_run))
    assert_weights_close(read_best_weights(resumed_run), read_best_weights(expected_run))
    assert len(list(Path(resumed_run, "checkpoints").iterdir())) == 3


def test_sigint_saves_checkpoint_after_current_call_and_restores_handler(dataset_directory, tmp_path, monkeypatch):
    train_loop_begin, original_handler = Trainer.train_loop_begin, signal.getsignal(signal.SIGINT)

    def begin_with_signal(trainer):
        signal.raise_signal(signal.SIGINT)
        train_loop_begin(trainer)

    monkeypatch.setattr(Trainer, "train_loop_begin", begin_with_signal)
    with pytest.raises(KeyboardInterrupt):
        headhunter_tf.train(**create_train_flags(dataset_directory, tmp_path, steps_per_call=5))
    assert read_saved_step(tmp_path) == 5
    assert signal.getsignal(signal.SIGINT) is original_handler
