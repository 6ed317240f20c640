"""The latest training state of a run: weights, optimizer slots, loss scale and step, each under an explicit name."""

import functools
import posixpath
from typing import Any

import tensorflow as tf
import tf_keras
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.modeling.weights import assign_variables, get_named_weights
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import check_format_version
from headhunter_tf.storage.tensors import LazyTensors

_VERSION = 2
_KEY_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_STEP, _LOSS_SCALE, _GOOD_STEPS = "step", "loss_scale/value", "loss_scale/good_steps"
_SLOT_NAMES = ("m", "v")


class CheckpointStore:
    """A checkpoint is valid once the `checkpoint` file names it, so a partially written one is never read."""

    def __init__(
        self, directory: str, model: tf_keras.layers.Layer, optimizer: tf_keras.optimizers.legacy.Optimizer
    ) -> None:
        self._directory = directory
        weights = get_named_weights(model)
        self._variables = {_STEP: optimizer.iterations, **weights} | {
            f"slots/{slot}/{name}": optimizer.get_slot(variable, slot)
            for name, variable in weights.items()
            if variable.trainable
            for slot in _SLOT_NAMES
        }
        if isinstance(optimizer, tf_keras.mixed_precision.LossScaleOptimizer):
            self._variables |= {_LOSS_SCALE: optimizer._loss_scale.current_loss_scale}
            self._variables |= {_GOOD_STEPS: optimizer.dynamic_counter}
        state = tf.train.Checkpoint(format=tf.Variable(_VERSION, dtype=tf.int64), tensors=dict(self._variables))
        self._manager = tf.train.CheckpointManager(state, directory, max_to_keep=1)

    def restore_latest(self) -> int:
        """Returns the step to continue from. A missing or unexpected tensor is an error."""
        if prefix := self._manager.latest_checkpoint:
            tensors, variables = dict(open_checkpoint(prefix).readers), dict(self._variables)
            # Only float16 has a loss scale, and precision may change when a run resumes.
            for name in {_LOSS_SCALE, _GOOD_STEPS} - (tensors.keys() & variables.keys()):
                tensors.pop(name, None)
                variables.pop(name, None)
            assign_variables(variables, LazyTensors(tensors), self._directory)
        return int(self._variables[_STEP].numpy())

    def save_latest(self) -> None:
        try:
            prefix = posixpath.basename(self._manager.save(checkpoint_number=int(self._variables[_STEP].numpy())))
        except tf.errors.OpError as error:
            raise HeadhunterError(
                f"the checkpoint cannot be written: {error.message}",
                file=self._directory,
                hint="The previous checkpoint and the best model are intact. Free disk space and run it again.",
            ) from error
        for name in paths.list_directory(self._directory):
            if name != "checkpoint" and not name.startswith(f"{prefix}."):
                paths.remove_path(paths.join(self._directory, name))  # Left by a process that was killed while saving.


def open_checkpoint(prefix: str) -> LazyTensors:
    """Returns the tensors of a checkpoint of any format version, by their explicit names."""

    def call_reader(function: Any, argument: str) -> Any:
        try:
            return function(argument)
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            hint = "Delete its directory to train from the start."
            raise HeadhunterError("the checkpoint is damaged", file=prefix, hint=hint) from error

    reader = call_reader(tf.train.load_checkpoint, prefix)
    read_tensor = functools.partial(call_reader, reader.get_tensor)
    all_keys = reader.get_variable_to_shape_map()
    version = int(read_tensor(f"format{_KEY_SUFFIX}")) if f"format{_KEY_SUFFIX}" in all_keys else 1
    if check_format_version(version, _VERSION, prefix) == 1:
        keys = _map_keys_v1(TrackableObjectGraph.FromString(read_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")))
    else:
        # TensorFlow escapes a slash in a dictionary key as ".S".
        keys = {key.split("/")[1].replace(".S", "/"): key for key in all_keys if key.startswith("tensors/")}
    return LazyTensors({name: functools.partial(read_tensor, key) for name, key in keys.items()})


def _map_keys_v1(graph: TrackableObjectGraph) -> dict[str, str]:
    """Version 1 keys tensors by Python attribute paths. Its object graph also records each variable's name."""
    names = {attribute.checkpoint_key: attribute.full_name for node in graph.nodes for attribute in node.attributes}
    optimizer_paths = {_STEP: "iter", _LOSS_SCALE: "loss_scale/current_loss_scale", _GOOD_STEPS: _GOOD_STEPS}
    keys = {name: f"optimizer/{path}{_KEY_SUFFIX}" for name, path in optimizer_paths.items()}
    for key, name in names.items():
        if key.startswith("model/") and ".OPTIMIZER_SLOT" not in key:
            keys[name] = key
            slot_prefix = f"{key.removesuffix(_KEY_SUFFIX)}/.OPTIMIZER_SLOT/optimizer"
            keys |= {f"slots/{slot}/{name}": f"{slot_prefix}/{slot}{_KEY_SUFFIX}" for slot in _SLOT_NAMES}
    return {name: key for name, key in keys.items() if key in names}
