"""Splits questions into disjoint training and dev sets."""

import collections
import unicodedata
from collections.abc import Callable
from typing import Any, TypeVar

from headhunter_tf.data.question import Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

Q = TypeVar("Q")
Key = Callable[[Any], str]


def split_train_dev(questions: list[Q], dev_fraction: float, key_fn: Key | None = None) -> tuple[list[Q], list[Q]]:
    """Returns non-empty (train, dev) lists in input order, with about `dev_fraction` of `questions` in dev.

    The split depends only on the keys, not on a seed, ids or order, and questions with equal keys share a split.
    The default `key_fn` hashes the normalized prompt and set of options.
    """
    if not 0 < dev_fraction < 1:
        raise HeadhunterError(f"the fraction of questions to hold out must be between 0 and 1, not {dev_fraction}")
    compute_key: Key = key_fn or _compute_content_key
    keys = list(map(compute_key, questions))
    key_counts = collections.Counter(keys)
    if len(key_counts) < 2:
        cause = f"a dev split needs at least 2 distinct questions, and there are only {len(key_counts)}"
        raise HeadhunterError(cause, hint="Add questions, or specify a dev file.")
    dev_keys, remaining_count = set(), max(1, round(dev_fraction * len(questions)))
    for key in sorted(key_counts)[:-1]:  # the last key always stays in train
        if remaining_count > 0:
            dev_keys.add(key)
            remaining_count -= key_counts[key]
    train = [question for question, key in zip(questions, keys, strict=True) if key not in dev_keys]
    dev = [question for question, key in zip(questions, keys, strict=True) if key in dev_keys]
    return train, dev


def remove_overlap(train: list[Q], dev: list[Q], key_fn: Key | None = None) -> list[Q]:
    """Returns the questions of `train` whose key does not occur in `dev`. `key_fn` is as in `split_train_dev`."""
    compute_key: Key = key_fn or _compute_content_key
    dev_keys = set(map(compute_key, dev))
    return [question for question in train if compute_key(question) not in dev_keys]


def _compute_content_key(question: Question) -> str:
    options = sorted({_normalize_text(option.text) for option in question.options})
    return paths.compute_fingerprint(_normalize_text(question.prompt), options)


def _normalize_text(text: str) -> str:
    # Only trailing punctuation is stripped: inner punctuation distinguishes 2+3 from 2-3.
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".?!: ")
