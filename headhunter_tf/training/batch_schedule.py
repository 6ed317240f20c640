"""Assigns examples to steps, microbatches and replicas, as a function of the seed alone.

A schedule is an array `[steps, microbatches, replicas, size]` of example indices, in which -1 is padding. A step is
one optimizer update. Its division into microbatches depends on the hardware, and does not change its gradient.
"""

import math
from typing import NamedTuple

import numpy as np


class BatchingPolicy(NamedTuple):
    """How a model is batched efficiently. The defaults suit a packed Transformer."""

    cpu_microbatch_tokens: int = 1600
    """A microbatch of about this size fits in a CPU's cache."""
    sorted_update_count: int = 1
    """The examples of this many updates are sorted by length together, which reduces padding."""


class MicrobatchSpec(NamedTuple):
    microbatch_count: int
    replica_count: int
    size: int
    balance_tokens: bool
    """Whether microbatches get equal token counts, rather than examples of similar length."""


def create_training_schedule(
    token_counts: np.ndarray,
    update_size: int,
    epochs: float,
    seed: int,
    spec: MicrobatchSpec,
    sorted_update_count: int = 1,
) -> np.ndarray:
    """Reshuffles for each epoch. One update of each epoch takes the remainder, so no example is skipped."""
    step_count = math.ceil(epochs * math.ceil(len(token_counts) / update_size))

    def shuffle_epoch(epoch: int) -> np.ndarray:
        generator = np.random.default_rng([seed, epoch])
        order = generator.permutation(len(token_counts))
        if sorted_update_count == 1:
            return _split_into_rows(order, update_size)
        bucket_ids = np.arange(len(order)) // (sorted_update_count * update_size)
        order = order[np.lexsort([token_counts[order], bucket_ids])]
        return generator.permutation(_split_into_rows(order, update_size))

    example_indices = np.concatenate([shuffle_epoch(epoch) for epoch in range(math.ceil(epochs))])
    return assign_microbatches(example_indices[:step_count], token_counts, spec)


def create_evaluation_schedule(token_counts: np.ndarray, spec: MicrobatchSpec) -> np.ndarray:
    """Covers every example once, in a single step."""
    spec = spec._replace(microbatch_count=math.ceil(len(token_counts) / (spec.replica_count * spec.size)))
    return assign_microbatches(np.arange(len(token_counts))[None], token_counts, spec)


def assign_microbatches(example_indices: np.ndarray, token_counts: np.ndarray, spec: MicrobatchSpec) -> np.ndarray:
    """Splits each step's examples, `[steps, update_size]`, into a schedule."""
    batch_count = spec.microbatch_count * spec.replica_count
    padding = batch_count * spec.size - example_indices.shape[1]
    indices = np.pad(example_indices, [(0, 0), (0, padding)], constant_values=-1)
    longest_first = np.argsort(-np.where(indices < 0, -1, token_counts[indices]), axis=1, kind="stable")
    indices = np.take_along_axis(indices, longest_first, axis=1)
    if spec.balance_tokens:
        # Serpentine assignment by descending length balances token_counts across microbatches.
        rounds = indices.reshape(-1, spec.size, batch_count)
        rounds[:, 1::2] = rounds[:, 1::2, ::-1].copy()
        indices = rounds.transpose(0, 2, 1)
    return indices.reshape(-1, spec.microbatch_count, spec.replica_count, spec.size).astype(np.int32)


def _split_into_rows(indices: np.ndarray, width: int) -> np.ndarray:
    return np.pad(indices, (0, -len(indices) % width), constant_values=-1).reshape(-1, width)
