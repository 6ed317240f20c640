import numpy as np
import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.attention_flow import AttentionFlow


def test_attention_flow_matches_paper_formula():
    rng = np.random.default_rng(0)
    passage, question, weights = (rng.normal(size=[row_count, 4]).astype(np.float32) for row_count in (5, 2, 3))
    layer = AttentionFlow(4)
    layer.similarity.assign(weights)
    scores = np.array([[weights.ravel() @ np.concatenate([p, q, p * q]) for q in question] for p in passage])
    attended, summary = tf.nn.softmax(scores).numpy() @ question, tf.nn.softmax(scores.max(axis=1)).numpy() @ passage
    actual = layer(passage[None], question[None], tf.ones([1, 5], tf.bool), tf.ones([1, 2], tf.bool))[0]
    np.testing.assert_allclose(actual, np.hstack([passage, attended, passage * attended, passage * summary]), atol=1e-5)
