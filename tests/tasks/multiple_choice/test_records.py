import dataclasses
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf import HeadhunterError, read_questions
from headhunter_tf.config.common import CONCEPT_MATCH, CorpusSettings
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.tasks.multiple_choice import records
from tests.support import BEES, MILK
from tests.tiny import TinyModel, load_vocabulary


@pytest.fixture
def get_records(tmp_path):
    def get_or_create(questions=(MILK, BEES), retriever=None, family="bert", fact_count=5, query_mode=CONCEPT_MATCH):
        vocabulary = load_vocabulary(family)
        return records.get_or_create_records(questions, retriever, vocabulary, fact_count, query_mode, str(tmp_path))

    return get_or_create


def test_batch_from_sharded_records_equals_batch_from_text(get_records, monkeypatch):
    monkeypatch.setattr(records, "QUESTIONS_PER_SHARD", 2)
    stored = get_records([BEES, BEES, dataclasses.replace(MILK, answer=1)])
    spans, answers = stored.read(tf.constant([2, 0]))
    assert len(list(Path(stored.directory).glob("*.tfrecord"))) == 2
    assert answers.numpy().tolist() == [1, -1]
    tiny_model = TinyModel()
    batch = tiny_model.featurizer.create_batch(tiny_model.featurizer.select_facts(spans).spans)
    for name, expected in tiny_model.create_batch(MILK, BEES).items():
        np.testing.assert_array_equal(batch[name], expected, err_msg=name)


def test_cache_is_reused_only_for_identical_inputs(get_records, dataset_directory, tmp_path, monkeypatch):
    questions = list(read_questions(str(dataset_directory / "dev.csv")))[:3]
    relabelled = [dataclasses.replace(question, answer=(question.answer + 1) % 3) for question in questions]
    (tmp_path / "other.txt").write_text("something else is red\n")
    retriever, other_retriever = (
        open_retriever(CorpusSettings(corpus=file, cache_dir=tmp_path))
        for file in (dataset_directory / "facts.txt", tmp_path / "other.txt")
    )
    directories = [
        get_records(questions, retriever).directory,
        get_records(questions, other_retriever).directory,
        get_records(questions[:2], retriever).directory,
        get_records(relabelled, retriever).directory,
        get_records(questions, retriever, family="albert").directory,
        get_records(questions, retriever, fact_count=2).directory,
        get_records(questions, retriever, query_mode="wholeQA-Match").directory,
    ]
    assert len(set(directories)) == len(directories)
    monkeypatch.delattr(records, "attach_facts")
    assert get_records(questions, retriever).directory == directories[0]


def test_failed_retrieval_leaves_no_shards(get_records, tmp_path, monkeypatch):
    def fail_after_first_question(*_):
        yield MILK
        raise HeadhunterError("the server is unavailable")

    with monkeypatch.context() as patch, pytest.raises(HeadhunterError, match="unavailable"):
        patch.setattr(records, "QUESTIONS_PER_SHARD", 1)
        patch.setattr(records, "attach_facts", fail_after_first_question)
        get_records()
    assert not list(tmp_path.rglob("*.tfrecord*"))
    assert get_records().question_count == 2


def test_truncated_shard_is_rejected(get_records):
    shard = next(Path(get_records().directory).glob("*.tfrecord"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(HeadhunterError, match="damaged"):
        get_records()
