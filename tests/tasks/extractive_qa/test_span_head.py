import numpy as np
import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.span_head import decode_spans


def test_decode_spans_matches_exhaustive_search():
    log_probabilities = tf.nn.log_softmax(np.random.default_rng(0).normal(size=[20, 2, 9]).astype(np.float32)).numpy()
    spans = [(first, last) for first in range(8) for last in range(first, min(first + 3, 8))]
    for (starts, ends), actual in zip(log_probabilities, decode_spans(log_probabilities, max_length=3), strict=True):
        score, first, last = max((starts[1 + first] + ends[1 + last], first, last) for first, last in spans)
        np.testing.assert_allclose(actual, [first, last, score, starts[0] + ends[0]], atol=1e-6)
