"""TFRecords of tokenized questions with their facts, cached under a fingerprint of all their inputs.

A record's int64 features are `ids`, `lengths` (see `TokenSpans.from_lengths`) and `answer` (-1 if unlabelled).
"""

import contextlib
import itertools
import os
from collections.abc import Sequence

import msgspec
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from headhunter_tf.data.question import Question, fingerprint_questions
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, attach_facts
from headhunter_tf.storage import cache_entries, paths
from headhunter_tf.storage.leases import Lease, acquire_directory_lease
from headhunter_tf.storage.manifest import ManifestFile
from headhunter_tf.tasks.multiple_choice.signature import encode_inputs
from headhunter_tf.tasks.multiple_choice.spans import ABSENT, TokenSpans, tokenize_inputs
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary

QUESTIONS_PER_SHARD = 2048
_MANIFEST = ManifestFile("records.json")


class Records:
    """A complete set of shards, held in memory for random access."""

    def __init__(self, directory: str, lease: Lease | None = None) -> None:
        self._lease = lease
        manifest = _MANIFEST.read(directory)
        self.directory = directory
        self.question_count: int = manifest["questions"]
        self.fact_count: int = manifest["facts"]
        self.matched_option_fraction: float = manifest["options_with_facts"] / manifest["options"]
        shards = tf.data.TFRecordDataset([paths.join(directory, name) for name in manifest["shards"]])
        try:
            self._serialized = shards.batch(self.question_count, drop_remainder=True).get_single_element()
        except tf.errors.OpError as error:
            raise HeadhunterError("the records are damaged", file=directory, hint="Delete it.") from error

    def read(self, indices: tf.Tensor) -> tuple[TokenSpans, tf.Tensor]:
        """Returns the questions at `indices` `[B]`, and their answers `[B]`."""
        sequence = tf.io.VarLenFeature(tf.int64)
        features = {"ids": sequence, "lengths": sequence, "answer": tf.io.FixedLenFeature([], tf.int64)}
        parsed = tf.io.parse_example(tf.gather(self._serialized, indices), features)
        lengths = tf.cast(tf.sparse.to_dense(parsed["lengths"], ABSENT), tf.int32)
        spans = TokenSpans.from_lengths(tf.cast(parsed["ids"].values, tf.int32), lengths, self.fact_count)
        return spans, tf.cast(parsed["answer"], tf.int32)


def get_or_create_records(
    questions: Sequence[Question],
    retriever: CorpusRetriever | None,
    vocabulary: Vocabulary,
    fact_count: int,
    query_mode: str,
    cache_directory: str,
) -> Records:
    """Retrieves `fact_count` facts per option and writes the records, unless they are in the cache."""
    key = paths.compute_fingerprint(
        *(_MANIFEST.version, fingerprint_questions(questions), [question.id for question in questions]),
        *(retriever and retriever.fingerprint, msgspec.to_builtins(vocabulary), fact_count, query_mode),
    )
    directory = paths.join(os.path.expanduser(cache_directory), cache_entries.RECORDS, key)
    lease = acquire_directory_lease(directory) if paths.is_local(directory) else None
    if _MANIFEST.exists_in(directory):
        return Records(directory, lease)

    tokenizer, stored_fact_count = Tokenizer(vocabulary), max(fact_count, 1)
    retrieved = attach_facts(questions, retriever, fact_count, query_mode)
    progress = iter(tqdm(retrieved, "Retrieving", len(questions), leave=False, unit=" questions", disable=None))
    shard_names: list[str] = []
    matched_option_count = 0
    # Shards get their final names only when all are written, so a failed retrieval leaves none behind.
    with contextlib.ExitStack() as stack:
        while shard := list(itertools.islice(progress, QUESTIONS_PER_SHARD)):
            matched_option_count += sum(bool(option.facts) for question in shard for option in question.options)
            shard_names.append(f"{len(shard_names):05d}.tfrecord")
            temporary_path = stack.enter_context(paths.replace_atomically(paths.join(directory, shard_names[-1])))
            _write_shard(temporary_path, shard, tokenizer, stored_fact_count)
    option_count = sum(len(question.options) for question in questions)
    counts = {"questions": len(questions), "facts": stored_fact_count, "options": option_count}
    _MANIFEST.write(directory, {**counts, "options_with_facts": matched_option_count, "shards": shard_names})
    return Records(directory, lease)


def _write_shard(path: str, questions: list[Question], tokenizer: Tokenizer, fact_count: int) -> None:
    inputs = {name: tf.constant(texts) for name, texts in encode_inputs(questions).items()}
    all_ids, all_lengths, _ = (tensor.numpy() for tensor in tokenize_inputs(tokenizer, **inputs, fact_count=fact_count))
    question_ends = np.cumsum(np.maximum(all_lengths, 0).sum(axis=1))
    with tf.io.TFRecordWriter(path) as writer:
        for question, ids, lengths in zip(questions, np.split(all_ids, question_ends[:-1]), all_lengths, strict=True):
            example = tf.train.Example()
            for name, values in {
                "ids": ids.tolist(),
                "lengths": lengths[: 1 + len(question.options) * (1 + fact_count)].tolist(),
                "answer": [-1 if question.answer is None else question.answer],
            }.items():
                example.features.feature[name].int64_list.value.extend(values)
            writer.write(example.SerializeToString())
