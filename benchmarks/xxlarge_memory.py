"""Prints the peak memory of one update of a model of ALBERT-xxlarge's shape, with gradient checkpointing.

It takes the flags of `headhunter train` for the data. The weights are zeros, which does not affect memory.
"""

import dataclasses
import resource
import sys
import tempfile

from msgspec.structs import replace

from headhunter_tf import runtime
from headhunter_tf.cli.flags import parse_flags
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.tasks.multiple_choice.inputs import MultipleChoiceInputs, resolve_model_config
from headhunter_tf.training.batch_schedule import BatchingPolicy

_XXLARGE_SHAPE = {"hidden_size": 4096, "intermediate_size": 16384, "head_count": 64}
_FLAGS = [
    "--flagfile=flags/paper.flags",
    "--origin_model=albert/albert-base-v2",
    "--nofp16",
    "--gradient_accumulation_steps=1",
]


def measure_update(settings: TrainSettings) -> str:
    runtime.configure_tensorflow()
    import tensorflow as tf

    from headhunter_tf.tasks.multiple_choice.models import create_model
    from headhunter_tf.training.devices import find_devices
    from headhunter_tf.training.loop import TrainingLoop

    inputs, devices = MultipleChoiceInputs(settings), find_devices(None)
    inputs.train_questions = inputs.dev_questions = list(inputs.train_questions[: settings.train_batch_size])
    job = inputs.create_job(settings, devices.replica_count)
    trainable = job.create_trainable(job.manifest.model, devices)
    checkpoint = dataclasses.replace(inputs.checkpoint, config=replace(inputs.checkpoint.config, **_XXLARGE_SHAPE))
    config = resolve_model_config(inputs.create_resolver(settings), checkpoint)
    policy = devices.get_precision_policy(settings)
    trainable.model = create_model(config, policy, settings.gradient_checkpointing)
    trainable.batching = BatchingPolicy(cpu_microbatch_tokens=sys.maxsize)  # One microbatch, as on a GPU.
    TrainingLoop(job, trainable, devices).trainer.train(tf.constant(1))
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{trainable.train_examples.token_counts.sum()} tokens in {policy}: a peak of {peak_gib:.1f} GiB"


def main() -> None:
    with runtime.tune_process(), tempfile.TemporaryDirectory() as directory:
        settings, _ = parse_flags(TrainSettings, [*_FLAGS, f"--output_dir={directory}", *sys.argv[1:]])
        print(measure_update(settings))


if __name__ == "__main__":
    main()
