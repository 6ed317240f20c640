"""Prints the fraction of non-padding tokens in static batches. It takes the flags of `headhunter train`."""

import sys

from headhunter_tf import runtime
from headhunter_tf.cli.flags import parse_flags
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.tasks.multiple_choice.inputs import MultipleChoiceInputs
from headhunter_tf.training.batch_schedule import MicrobatchSpec, create_training_schedule


def main() -> None:
    settings, _ = parse_flags(TrainSettings, sys.argv[1:])
    runtime.configure_tensorflow()
    from headhunter_tf.training.datasets import compute_static_shapes
    from headhunter_tf.training.devices import find_devices

    job = MultipleChoiceInputs(settings).create_job(settings, replica_count=1)
    examples = job.create_trainable(job.manifest.model, find_devices(None)).train_examples
    print("| Batch | Accumulation | Replicas | Token budget | Real tokens |\n|---|---|---|---|---|")
    for batch_size, microbatch_count, replica_count in [(16, 1, 1), (8, 1, 4), (16, 1, 8), (2, 10, 1)]:
        spec = MicrobatchSpec(microbatch_count, replica_count, batch_size, balance_tokens=True)
        update_size = batch_size * microbatch_count * replica_count
        schedule = create_training_schedule(examples.token_counts, update_size, 1, settings.seed, spec)
        [token_budget] = compute_static_shapes(examples, schedule)["token_ids"]
        fill_ratio = examples.token_counts.sum() / (token_budget * schedule[..., 0].size)
        print(f"| {batch_size} | {microbatch_count} | {replica_count} | {token_budget:,} | {fill_ratio:.0%} |")


if __name__ == "__main__":
    main()
