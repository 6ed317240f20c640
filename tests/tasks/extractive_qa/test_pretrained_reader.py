"""A checkpoint with a span head, as it is and as the start of training."""

import math

import numpy as np
import pytest
import tensorflow as tf
from transformers import AutoTokenizer

import headhunter_tf
from headhunter_tf import HeadhunterError, Reader
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.modeling.weights import assign_variables, get_named_weights
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.extractive_qa.confidence import PRETRAINED_CONFIDENCE_MODEL
from tests.support import CHECKPOINTS, create_job, write_head_checkpoint
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS, create_reader_flags, write_passage_dataset

QUESTION, PASSAGE = "Where's milk?", "Milk isn't kept (cold), but in the fridge."


def compute_reference_margin(directory):
    """Returns the best span's logit minus that of no answer, for the inputs of transformers' tokenizer."""
    checkpoint = load_pretrained_checkpoint(directory)
    encoder, head = Encoder(checkpoint.config), PretrainedHead(checkpoint.head, checkpoint.config.hidden_size)
    assign_variables(get_named_weights(encoder) | get_named_weights(head), checkpoint.read_weights(True), directory)
    encoding = AutoTokenizer.from_pretrained(directory)(QUESTION, PASSAGE, return_token_type_ids=True)
    batch = {
        "token_ids": tf.constant(encoding.input_ids),
        "type_ids": tf.constant(encoding.token_type_ids),
        "positions": tf.range(len(encoding.input_ids)),
        "attention_group_ids": tf.zeros([1, len(encoding.input_ids)], tf.int32),
    }
    logits = head.compute_logits(encoder, batch).numpy()
    starts, ends = logits[np.equal(encoding.sequence_ids(), 1)].T
    return max(start + ends[index : index + 30].max() for index, start in enumerate(starts)) - logits[0].sum()


@pytest.mark.parametrize("family", ["bert", "roberta", "albert", "distilbert", "xlm-roberta", "mpnet"])
def test_checkpoint_answers_from_the_reference_inputs(tmp_path, family):
    directory = write_head_checkpoint(tmp_path / "model", family, "QuestionAnswering")
    answer = headhunter_tf.load(directory, precision="float32").ask(QUESTION, PASSAGE)
    margin, (weight, _, bias) = compute_reference_margin(directory), PRETRAINED_CONFIDENCE_MODEL
    assert answer.confidence == pytest.approx(1 / (1 + math.exp(-weight * margin - bias)), abs=1e-4)
    assert answer.abstained == (margin < 0)


def test_checkpoint_without_span_head_is_rejected():
    with pytest.raises(HeadhunterError, match="no span head"):
        Reader.load(CHECKPOINTS / "bert").ask(QUESTION, PASSAGE)


@pytest.mark.slow
def test_training_starts_from_the_span_head(tmp_path):
    directory = write_head_checkpoint(tmp_path / "model", "roberta", "QuestionAnswering")
    overrides = {"origin_model": directory, "learning_rate": 1e-9, "max_length": None}
    run = headhunter_tf.train(**create_reader_flags(write_passage_dataset(tmp_path), tmp_path / "runs", **overrides))
    trained, pretrained = (Reader.load(model).predict(QUESTIONS[:4]) for model in (run["model"], directory))
    assert [answer.best for answer in trained] == [answer.best for answer in pretrained]


def test_run_that_started_with_a_new_head_resumes_without_the_trained_one(tmp_path, monkeypatch):
    directory = write_head_checkpoint(tmp_path / "model", "bert", "QuestionAnswering")
    flags = create_reader_flags(write_passage_dataset(tmp_path), tmp_path / "runs", origin_model=directory)
    assert "head" in create_job(flags).manifest.model
    monkeypatch.setattr(RunDirectory, "has_progress", lambda _: True)
    assert "head" not in create_job(flags).manifest.model
