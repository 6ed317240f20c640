import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf import Option, limits
from headhunter_tf.modeling.serving import to_python_values
from headhunter_tf.tasks.multiple_choice import serving
from headhunter_tf.tasks.multiple_choice.signature import encode_inputs
from tests.support import BEES, MILK, replace_options
from tests.tiny import TinyModel

INVALID_ROWS = {
    "UTF-8": (b"caf\xe9?", "a\nb", ""),
    "question is empty": (" ", "a\nb", ""),
    "question is over": ("x" * (limits.MAX_QUESTION_CHARS + 1), "a\nb", ""),
    "at least 2 options": ("Which?", "a", ""),
    "there are over": ("Which?", "a\n" * 1_000_000 + "a", ""),
    "option is empty": ("Which?", "a\n\nb", ""),
    "option is over": ("Which?", "a\n" + "b" * (limits.MAX_OPTION_CHARS + 1), ""),
    "one line for each option": ("Which?", "a\nb", "one line"),
    "option has over": ("Which?", "a\nb", "\n" + "f\t" * 1_000_000),
    "fact is over": ("Which?", "a\nb", "\nf\t" + "f" * (limits.MAX_FACT_CHARS + 1)),
}


def create_serving_module(tiny_model, run_directory):
    return serving.TrainedServingModule(tiny_model.save_run(run_directory), tiny_model.config, "float32")


@pytest.fixture(scope="module")
def call_graph(tmp_path_factory):
    """A function from inputs to outputs, as Python values, that runs the graph of a hybrid model."""
    module = create_serving_module(TinyModel(layout="both"), tmp_path_factory.mktemp("run"))

    def compute_outputs(inputs):
        outputs = module.graph_function(**{name: tf.constant(texts, tf.string) for name, texts in inputs.items()})
        return to_python_values({name: tensor.numpy() for name, tensor in outputs.items()})

    return compute_outputs


@pytest.mark.parametrize("layout", ["shared", "apart"])
@pytest.mark.parametrize("token_budget", [1, 150, 250, 10_000])
def test_outputs_match_calibrated_model_for_any_microbatch_size(tmp_path, monkeypatch, token_budget, layout):
    tiny_model = TinyModel(layout=layout, keep_facts=0)
    monkeypatch.setattr(serving, "CPU_MICROBATCH_TOKENS", token_budget)
    inputs = {name: tf.constant(texts) for name, texts in encode_inputs([BEES, MILK]).items()}
    outputs, expected = create_serving_module(tiny_model, tmp_path).compute_outputs(**inputs), tiny_model(BEES, MILK)
    np.testing.assert_allclose(outputs["probabilities"], tiny_model.compute_probabilities(BEES, MILK), atol=1e-5)
    np.testing.assert_allclose(outputs["fact_weights"][:, :2], expected.fact_weights[:, :2], atol=1e-5)
    np.testing.assert_array_equal(outputs["prediction"], np.argmax(expected.scores, axis=1))
    assert outputs["probabilities"][0, 2] == 0
    assert not outputs["fact_weights"][1, 2].numpy().any()  # The option without facts.


def test_unselected_facts_have_zero_weight_and_weights_follow_fact_order(call_graph):
    oven, fridge, drawer = MILK.options
    reordered = replace_options(MILK, [oven, Option(fridge.text, fridge.facts[::-1]), drawer])
    outputs = call_graph(encode_inputs([MILK, reordered]))
    weights, reversed_weights = (np.array(row[1]) for row in outputs["fact_weights"])
    assert (weights > 0).sum() == 3
    assert weights[:2].all()  # These two facts match both the option and the question.
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(reversed_weights[::-1], weights, atol=1e-5)
    np.testing.assert_allclose(*outputs["probabilities"], atol=1e-5)


@pytest.mark.parametrize("message", INVALID_ROWS)
def test_invalid_row_gets_error_status_and_does_not_affect_other_rows(call_graph, message):
    valid_inputs = encode_inputs([MILK, BEES])
    mixed_inputs = {
        name: [texts[0], invalid_text, texts[1]]
        for (name, texts), invalid_text in zip(valid_inputs.items(), INVALID_ROWS[message], strict=True)
    }
    outputs, expected = call_graph(mixed_inputs), call_graph(valid_inputs)
    assert outputs["status"][::2] == ["ok", "ok"]
    assert message in outputs["status"][1]
    assert outputs["prediction"][1] == -1
    assert not any(outputs["probabilities"][1])
    np.testing.assert_allclose(outputs["probabilities"][::2], expected["probabilities"], atol=1e-6)


def test_request_without_valid_rows_succeeds(call_graph):
    assert call_graph({"question": [], "options": [], "facts": []})["status"] == []
    assert call_graph({"question": [""], "options": [""], "facts": [""]})["prediction"] == [-1]


def test_row_with_maximum_option_and_fact_counts_is_answered(call_graph):
    options = "\n".join(f"option {index}" for index in range(limits.MAX_OPTIONS))
    facts = "\n".join(["\t".join(["is red"] * limits.MAX_FACTS)] * limits.MAX_OPTIONS)
    outputs = call_graph({"question": ["long " * 5000], "options": [options], "facts": [facts]})
    assert outputs["status"] == ["ok"]
    assert sum(outputs["probabilities"][0]) == pytest.approx(1, abs=1e-5)
