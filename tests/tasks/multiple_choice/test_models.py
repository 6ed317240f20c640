import numpy as np
import pytest
import tensorflow as tf
from msgspec.structs import replace

from headhunter_tf import Fact, Option
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.modeling.weights import add_initial_weights, assign_weights, get_named_weights
from tests.support import BEES, MILK, create_question, remove_facts, replace_options
from tests.tiny import TinyModel, load_tiny_checkpoint, load_tokenizer, load_vocabulary

FACT_POOLING_FLAGS = {
    "shared_prefix": {"keep_facts": 0},
    "bi_encoder": {"layout": "apart", "keep_facts": 0},
    "hybrid": {"layout": "both", "keep_facts": 0},
    "cross_encoder": {"task_name": "rerank_csqa"},
    "mean_pooling": {"task_name": "rerank_csqa_without_rerank"},
}
MODEL_FLAGS = FACT_POOLING_FLAGS | {"baseline": {"task_name": "baseline"}}
DROPOUT_SEED = np.array([3, 4], np.int32)


@pytest.fixture(scope="module", params=MODEL_FLAGS)
def tiny_model(request):
    return TinyModel(**MODEL_FLAGS[request.param])


@pytest.fixture(scope="module", params=FACT_POOLING_FLAGS)
def fact_pooling_model(request):
    return TinyModel(**FACT_POOLING_FLAGS[request.param])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def tokenize_with_separator(text):
    return [*load_tokenizer("bert")(tf.constant([text]))[0].numpy(), load_vocabulary("bert").sep_id]


def test_scores_are_equivariant_to_option_order(tiny_model):
    scores, permutation = tiny_model(MILK).scores.numpy()[0], [2, 0, 1]
    assert np.ptp(scores) > 0.01
    permuted = replace_options(MILK, [MILK.options[index] for index in permutation])
    assert_close(tiny_model(permuted).scores[0], scores[permutation])


def test_scores_are_invariant_to_batching(tiny_model):
    batch_scores = tiny_model(BEES, MILK).scores.numpy()
    assert_close(batch_scores[0, :2], tiny_model(BEES).scores[0])
    assert_close(batch_scores[1], tiny_model(MILK).scores[0])
    assert batch_scores[0, 2] == MASK_VALUE


def test_scores_are_invariant_to_fact_order(fact_pooling_model):
    expected = fact_pooling_model(MILK)
    reversed_options = [Option(option.text, option.facts[::-1]) for option in MILK.options]
    actual = fact_pooling_model(replace_options(MILK, reversed_options))
    assert_close(actual.scores, expected.scores)
    assert_close(actual.fact_weights[0, 1, ::-1], expected.fact_weights[0, 1])


def test_scores_are_invariant_to_fact_padding(tiny_model):
    padded = [Option(option.text, (Fact(""), *option.facts, Fact(""), Fact(""))) for option in MILK.options]
    assert_close(tiny_model(replace_options(MILK, padded)).scores, tiny_model(MILK).scores)


def test_fact_weights_sum_to_one_and_are_zero_for_padding(fact_pooling_model):
    weights = fact_pooling_model(MILK).fact_weights.numpy()[0]
    assert_close(weights.sum(axis=1), 1)
    assert (weights[0, 2:] == 0).all()
    assert (weights[1] > 0).sum() == 5


def test_fact_affects_only_score_of_its_option(tiny_model):
    modified = replace_options(MILK, [Option("oven", (Fact("Milk is never in an oven."),)), *MILK.options[1:]])
    before, after = tiny_model(MILK).scores[0], tiny_model(modified).scores[0]
    assert abs(before[0] - after[0]) > 1e-3
    assert_close(before[1:], after[1:])


@pytest.mark.parametrize("family", ["bert", "mpnet", "modernbert"])
def test_shared_prefix_equals_cross_encoder_without_facts(family):
    question = create_question("Where is milk kept?", oven=[], fridge=[])
    assert_close(*(TinyModel(family, layout=layout)(question).scores for layout in ("shared", "cross")))


def test_shared_prefix_masks_facts_from_each_other_but_not_from_question():
    tiny_model = TinyModel(keep_facts=0)
    # After a second layer, the facts would influence each other through the prefix.
    encoder = Encoder(replace(tiny_model.config.encoder, layer_count=1))
    assign_weights(encoder, {name: tiny_model.weights[name] for name in get_named_weights(encoder)}, "test")
    questions = [create_question("Where?", oven=["It is hot.", text], tin=[]) for text in ("red", "blue")]
    batches = [tiny_model.create_batch(question) for question in questions]
    before, after = (encoder.encode_tokens(batch).numpy() for batch in batches)
    first_fact_tokens = np.flatnonzero(batches[0]["attention_group_ids"].numpy()[0] == 1)
    assert_close(before[first_fact_tokens], after[first_fact_tokens])
    assert np.abs(before[0] - after[0]).max() > 1e-3


def test_bi_encoder_embedding_equals_mean_pooling_of_isolated_text():
    tiny_model, fridge = TinyModel(layout="apart", keep_facts=0), MILK.options[1]
    bi_encoder = tiny_model.model.bi_encoder
    embeddings = bi_encoder(tiny_model.create_batch(BEES, MILK), None).embeddings[len(MILK.options) + 1]
    texts = [MILK.text, fridge.text, *(fact.text for fact in fridge.facts)]
    for text, embedding in zip(texts, embeddings, strict=True):
        ids = tf.constant([load_vocabulary("bert").cls_id, *tokenize_with_separator(text)])
        batch = {
            "token_ids": ids,
            "type_ids": 0 * ids,
            "positions": tf.range(len(ids)),
            "attention_group_ids": 0 * ids[None],
        }
        assert_close(embedding, tf.math.l2_normalize(tf.reduce_mean(bi_encoder.encoder.encode_tokens(batch), axis=0)))


@pytest.mark.parametrize("layout", ["apart", "both"])
def test_untrained_model_prefers_option_and_fact_similar_to_question(layout):
    tiny_model, pretrained = TinyModel(layout=layout), load_tiny_checkpoint("bert").read_weights()
    assign_weights(tiny_model.model, add_initial_weights(tiny_model.model, pretrained, seed=0), "test")
    question = create_question("milk is cold", oven=["bread was baked there"], fridge=["it hums", "milk is cold"])
    output = tiny_model(question)
    assert output.scores[0, 1] > output.scores[0, 0]
    assert output.fact_weights[0, 1, 0] > output.fact_weights[0, 1, 1]  # Fact selection puts the best fact first.


@pytest.mark.parametrize("config_fields", [{}, {"score_by_question_and_option": True}, {"late_interaction": False}])
def test_closed_book_scores_equal_scores_without_facts_and_exist_only_in_training(config_fields):
    tiny_model = TinyModel(layout="apart", dropout=0, config_fields=config_fields)
    output = tiny_model.model(tiny_model.create_batch(BEES, MILK), tf.constant(DROPOUT_SEED))
    assert_close(output.closed_book_scores, tiny_model(remove_facts(BEES), remove_facts(MILK)).scores)
    assert np.abs(output.closed_book_scores - output.scores).max() > 0.1
    assert tiny_model(BEES, MILK).closed_book_scores is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "layout"), [("bert", "apart"), ("bert", "both"), ("mpnet", "shared"), ("modernbert", "shared")]
)
def test_scores_are_invariant_to_static_padding_under_xla(family, layout):
    tiny_model = TinyModel(family, layout=layout)
    batch, padded = tiny_model.create_batch(BEES, MILK), {}
    # K is not padded, because it is the same in all batches of a run.
    padding_sizes = {"attention_group_ids": [2, 3], "cls_positions": [2, 0], "cls_indices": [1, 2, 0]}
    for name, tensor in batch.items():
        sizes = padding_sizes.get(name.removeprefix("bi_encoder/"), [5])
        padded[name] = tf.pad(tensor, [[0, size] for size in sizes], constant_values=-1)
    assert_close(tf.function(tiny_model.model, jit_compile=True)(padded).scores[:2, :3], tiny_model.model(batch).scores)


def compute_reference_scores(tiny_model, question):
    """The standard implementation of the paper's model: each sequence is padded to 80 tokens in every layer."""
    weights, config = get_named_weights(tiny_model.model), tiny_model.config.encoder

    def apply_dense(values, name):
        return values @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    def apply_norm(values, name):
        mean, variance = tf.nn.moments(values, -1, keepdims=True)
        standardized = (values - mean) * tf.math.rsqrt(variance + config.norm_epsilon)
        return standardized * weights[f"{name}/scale"] + weights[f"{name}/bias"]

    prefix = [load_vocabulary("bert").cls_id, *tokenize_with_separator(question.text)]
    rows = [
        prefix + tokenize_with_separator(option.text) + tokenize_with_separator(fact.text)
        for option in question.options
        for fact in option.facts
    ]
    mask = tf.sequence_mask([len(row) for row in rows], 80)
    type_ids = tf.cast(tf.range(80) >= len(prefix), tf.int32)
    hidden = tf.gather(weights["encoder/words"], tf.ragged.constant(rows).to_tensor(shape=[None, 80]))
    hidden += weights["encoder/positions"][:80] + tf.gather(weights["encoder/types"], type_ids)
    hidden = apply_norm(hidden, "encoder/embedding_norm")
    for depth in range(config.layer_count):
        layer = f"encoder/layer_{depth}"
        parts = [apply_dense(hidden, f"{layer}/query"), *tf.split(apply_dense(hidden, f"{layer}/key_value"), 2, -1)]
        query, key, value = (tf.reshape(part, [len(rows), 80, config.head_count, -1]) for part in parts)
        logits = tf.einsum("rqnd,rknd->rnqk", query, key) / np.sqrt(query.shape[-1])
        context = tf.einsum("rnqk,rknd->rqnd", tf.nn.softmax(tf.where(mask[:, None, None], logits, -np.inf)), value)
        attended = apply_dense(tf.reshape(context, hidden.shape), f"{layer}/attention_output")
        hidden = apply_norm(hidden + attended, f"{layer}/attention_norm")
        update = apply_dense(tf.nn.gelu(apply_dense(hidden, f"{layer}/expand")), f"{layer}/contract")
        hidden = apply_norm(hidden + update, f"{layer}/output_norm")
    scores = []
    for facts in tf.split(hidden[:, 0], [len(option.facts) for option in question.options]):
        facts = tiny_model.model.scorer.pooling.interceptor.attention(facts[None], facts[None])[0]
        relevance = tf.tanh(apply_dense(facts, "soft_filter/features")) @ weights["soft_filter/relevance/kernel"]
        scores.append(tf.transpose(tf.nn.softmax(relevance, axis=0)) @ facts @ weights["head/kernel"])
    return tf.concat(scores, axis=1)


def compute_scores_and_gradients(model, compute_scores):
    with tf.GradientTape() as tape:
        scores = compute_scores()
        loss = -tf.nn.log_softmax(scores)[0, 0]
    return scores, list(map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_variables)))


def test_cross_encoder_matches_padded_reference_in_scores_and_gradients():
    tiny_model, question = TinyModel(task_name="rerank_csqa"), replace_options(MILK, MILK.options[:2])
    scores, gradients = compute_scores_and_gradients(tiny_model.model, lambda: tiny_model(question).scores)
    expected_scores, expected_gradients = compute_scores_and_gradients(
        tiny_model.model, lambda: compute_reference_scores(tiny_model, question)
    )
    assert_close(scores, expected_scores)
    assert tf.linalg.global_norm(expected_gradients) > 1
    for actual, expected in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "albert", "mpnet", "modernbert"])
def test_gradient_checkpointing_preserves_gradients_under_dropout(family):
    def compute_gradients(recompute):
        tiny_model = TinyModel(family, recompute=recompute, dropout=0.2)

        @tf.function
        def run_step(batch, model=tiny_model.model):
            return compute_scores_and_gradients(model, lambda: model(batch, tf.constant(DROPOUT_SEED)).scores)[1]

        return run_step(tiny_model.create_batch(MILK))

    for actual, expected in zip(compute_gradients(recompute=True), compute_gradients(recompute=False), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "bfloat16", "mixed_float16"])
@pytest.mark.parametrize("family", ["bert", "modernbert"])
def test_half_precision_scores_are_close_to_float32(family, policy):
    actual, expected = (TinyModel(family, policy=name)(MILK, BEES).scores.numpy() for name in (policy, "float32"))
    assert actual.dtype == np.float32
    assert 0 < np.abs(actual - expected).max() < 0.2
