"""Selects the `tf.distribute` strategy, and the precision and batch shapes that suit the hardware."""

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf
from official.common import distribute_utils

from headhunter_tf import runtime
from headhunter_tf.config.training import HardwareSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.training.batch_schedule import MicrobatchSpec


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    device_type: str
    """`CPU`, `GPU` or `TPU`."""
    worker_count: int = 1

    @property
    def replica_count(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    @property
    def is_chief(self) -> bool:
        """Whether this process writes the run directory."""
        return self.worker_count == 1 or bool(self.strategy.extended.should_checkpoint)

    def get_precision_policy(self, hardware: HardwareSettings) -> str:
        if self.device_type == "TPU":
            return "float32" if hardware.precision == "float32" else "mixed_bfloat16"
        if hardware.fp16:
            return "mixed_float16"
        return "float32" if runtime.resolve_precision(hardware.precision) == "float32" else "mixed_bfloat16"

    def needs_static_shapes(self, hardware: HardwareSettings) -> bool:
        return hardware.xla or self.device_type == "TPU"

    def create_microbatch_spec(
        self, hardware: HardwareSettings, batch_size: int, batch_count: int, cpu_examples: float
    ) -> MicrobatchSpec:
        """Divides `batch_count` batches into microbatches, which on a CPU have about `cpu_examples` examples."""
        size, is_static = batch_size, self.needs_static_shapes(hardware)
        if self.device_type == "CPU" and not is_static:
            size = math.ceil(batch_size / math.ceil(batch_size / cpu_examples))
        return MicrobatchSpec(math.ceil(batch_size * batch_count / size), self.replica_count, size, is_static)

    def place_on_host(self) -> contextlib.AbstractContextManager[None]:
        """Places ops on this machine's CPU. Connecting to a named TPU makes the TPU's host the default."""
        return tf.device("/job:localhost/device:CPU:0" if self.device_type == "TPU" else "/device:CPU:0")

    def gather_from_workers(self, value: int) -> set[int]:
        """Returns the `value` of every worker process. All of them must call it."""
        return {value} if self.worker_count == 1 else set(self._all_gather(tf.constant([value])).numpy().tolist())

    @functools.cached_property
    def _all_gather(self) -> Callable[[tf.Tensor], tf.Tensor]:
        strategy = self.strategy
        return tf.function(lambda value: strategy.gather(strategy.run(tf.identity, (value,)), 0), autograph=False)


def find_devices(tpu: str | None) -> Devices:
    """Uses `tpu` if given, else the workers of `TF_CONFIG`, else all visible GPUs, else the CPU.

    It must precede every TensorFlow op, because workers can connect only before the runtime starts.
    """
    if tpu is not None:
        tpu = tpu or "local"
        try:
            return Devices(distribute_utils.get_distribution_strategy("tpu", tpu_address=tpu), "TPU")
        except (ValueError, RuntimeError, ImportError, OSError, tf.errors.OpError) as error:
            raise HeadhunterError(
                f"no TPU was found at {tpu!r}: {str(error).strip().splitlines()[0]}",
                hint="On a TPU VM, install tensorflow-tpu after Headhunter (see docs/tpu.md).",
            ) from error
    gpu_count, worker_count = len(tf.config.get_visible_devices("GPU")), max(_count_workers(), 1)
    name = "multi_worker_mirrored" if worker_count > 1 else "mirrored" if gpu_count > 1 else "off"
    strategy = distribute_utils.get_distribution_strategy(name, gpu_count)
    return Devices(strategy, "GPU" if gpu_count else "CPU", worker_count)


def _count_workers() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return len(cluster.get("chief", [])) + len(cluster.get("worker", []))
    except (ValueError, AttributeError, TypeError) as error:
        raise HeadhunterError(f"TF_CONFIG does not describe a cluster: {error}") from error
