import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.similarity import compute_priors
from tests.support import create_model_config


@pytest.mark.parametrize(("query_mode", "expected_index"), [("anyQA-Match", 1), ("QAconcept-Match", 0)])
def test_priors_require_similarity_to_option_only_if_query_does_not(query_mode, expected_index):
    question, option = np.eye(2, dtype=np.float32)
    facts = [question, (question + option) / 2**0.5, option]
    config = create_model_config(layout="apart", cs_mode=query_mode)
    priors = compute_priors(tf.constant(np.stack([question, option, *facts])[None]), config)
    assert np.argmax(priors.relevance) == np.argmax(priors.scores) == expected_index
