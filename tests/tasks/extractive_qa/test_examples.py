import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.examples import WindowExamples
from tests.support import FAMILIES
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS
from tests.tasks.extractive_qa.untrained_reader import create_untrained_reader


@pytest.mark.parametrize("architecture", ["bidaf", *FAMILIES])
@pytest.mark.parametrize("crop_length", [None, 5])
def test_labels_decode_to_answer_spans(architecture, crop_length):
    answerable = [question for question in QUESTIONS if question.answers]
    examples = WindowExamples(answerable, *create_untrained_reader(architecture))
    if crop_length:
        uncropped_token_count = examples.token_counts.sum()
        examples.crop_windows(crop_length, seed=1)
        assert examples.token_counts.sum() < 0.7 * uncropped_token_count
    labels = examples.create_batch(tf.range(len(examples.token_counts)))["labels"].numpy()
    assert (labels == 0).any()
    window_spans = np.column_stack([labels - 1, np.where(labels[:, 0] > 0, 0, -9), np.zeros(len(labels))])
    spans = examples.select_best_spans(window_spans.astype(np.float32))
    expected = [question.answers[0] for question in answerable]
    assert [text.decode() for text in spans.text.numpy()] == [answer.text for answer in expected]
    assert spans.start.numpy().tolist() == [answer.start for answer in expected]
