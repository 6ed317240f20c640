import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from headhunter_tf import HeadhunterError
from headhunter_tf.config.training import OptimizerSettings
from headhunter_tf.training import checkpoints
from headhunter_tf.training.optimizer import create_optimizer

WEIGHT_NAMES = ("head/kernel", "head/bias")


class TrainingState:
    """A model with one vector for each of `weight_names`, its optimizer, and their checkpoint store."""

    def __init__(self, directory, weight_names=WEIGHT_NAMES, scale_loss=False):
        self.model = tf_keras.layers.Layer()
        for name in weight_names:
            self.model.add_weight(name, [64], initializer="zeros")
        self.optimizer = create_optimizer(OptimizerSettings(learning_rate=0.1), 5, self.model.weights, scale_loss)
        self.store = checkpoints.CheckpointStore(str(directory), self.model, self.optimizer)

    def apply_update(self, gradient):
        self.optimizer.apply_gradients([(tf.fill([64], gradient), weight) for weight in self.model.weights])


def save_after_one_update(directory, **options):
    state = TrainingState(directory, **options)
    state.apply_update(1.0)
    state.store.save_latest()
    return state


@pytest.mark.parametrize("saved_with_fp16", [False, True])
@pytest.mark.parametrize("restored_with_fp16", [False, True])
def test_restored_state_gives_same_next_update_across_precisions(tmp_path, saved_with_fp16, restored_with_fp16):
    original = save_after_one_update(tmp_path, scale_loss=saved_with_fp16)
    restored = TrainingState(tmp_path, scale_loss=restored_with_fp16)
    assert restored.store.restore_latest() == 1
    for state in (original, restored):
        state.apply_update(-0.5)
    np.testing.assert_array_equal(restored.model.get_weights(), original.model.get_weights())


def test_loss_scale_is_restored(tmp_path):
    original = TrainingState(tmp_path, scale_loss=True)
    for gradient in (np.inf, 1.0):
        original.apply_update(gradient)
    original.store.save_latest()
    restored = TrainingState(tmp_path, scale_loss=True)
    restored.store.restore_latest()
    assert restored.optimizer.loss_scale == restored.optimizer.initial_scale / 2
    assert restored.optimizer.dynamic_counter == 1


@pytest.mark.parametrize(
    ("weight_names", "message"),
    [((*WEIGHT_NAMES, "norm/scale"), "norm/scale is missing"), (WEIGHT_NAMES[:1], "head/bias is unexpected")],
)
def test_missing_or_unexpected_tensor_is_named(tmp_path, weight_names, message):
    save_after_one_update(tmp_path)
    with pytest.raises(HeadhunterError, match=f"{tmp_path}: the tensor {message}"):
        TrainingState(tmp_path, weight_names).store.restore_latest()


@pytest.mark.parametrize("pattern", ["*.data-*", "*.index"])
@pytest.mark.parametrize("remaining_fraction", [0, 0.1, 0.5])
def test_truncated_file_is_rejected(tmp_path, pattern, remaining_fraction):
    save_after_one_update(tmp_path)
    [file] = tmp_path.glob(pattern)
    file.write_bytes(file.read_bytes()[: int(remaining_fraction * file.stat().st_size)])
    with pytest.raises(HeadhunterError, match="ckpt-1: the checkpoint is damaged"):
        TrainingState(tmp_path).store.restore_latest()


def test_newer_format_is_rejected(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_VERSION", 99)
        save_after_one_update(tmp_path)
    with pytest.raises(HeadhunterError, match=r"format version 99.*Upgrade"):
        TrainingState(tmp_path).store.restore_latest()
