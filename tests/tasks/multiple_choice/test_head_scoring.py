"""Checkpoints with a trained head, as `--model` and as `--origin_model`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scipy import special
from transformers import AutoTokenizer

import headhunter_tf
from headhunter_tf import Headhunter, HeadhunterError
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.modeling.weights import assign_variables, get_named_weights
from headhunter_tf.tasks.multiple_choice.inputs import MultipleChoiceInputs
from tests.support import (
    CHECKPOINTS,
    MILK,
    create_job,
    create_model_config,
    create_question,
    create_train_flags,
    write_head_checkpoint,
)
from tests.tiny import read_best_weights

NLI_LABELS = ("contradiction", "ENTAILMENT", "neutral")
QUESTION = create_question(
    "Where is milk kept?", oven=["An oven is hot."], fridge=["A fridge is cold.", "It hums."], drawer=[]
)


@pytest.fixture
def nli_checkpoint(tmp_path):
    return write_head_checkpoint(tmp_path / "nli", "bert", "SequenceClassification", NLI_LABELS)


def compute_pair_logits(directory, pairs):
    """Runs the head on each pair of texts, as the reference tokenizer arranges it."""
    checkpoint, tokenizer = load_pretrained_checkpoint(directory), AutoTokenizer.from_pretrained(directory)
    encoder, head = Encoder(checkpoint.config), PretrainedHead(checkpoint.head, checkpoint.config.hidden_size)
    assign_variables(get_named_weights(encoder) | get_named_weights(head), checkpoint.read_weights(True), directory)
    for first, second in pairs:
        inputs = tokenizer(f" {first}", f" {second}", return_token_type_ids=True)
        ids = tf.constant(inputs["input_ids"])
        batch = {
            "token_ids": ids,
            "type_ids": tf.constant(inputs["token_type_ids"]),
            "positions": tf.range(len(ids)),
            "attention_group_ids": 0 * ids[None],
            "cls_positions": tf.zeros([1, 1], tf.int32),
        }
        yield head.compute_logits(encoder, batch).numpy()[0]


@pytest.mark.parametrize(
    ("family", "head", "labels", "is_fact_first"),
    [
        ("bert", "SequenceClassification", NLI_LABELS, True),
        ("bert", "SequenceClassification", ["LABEL_0"], False),
        ("roberta", "SequenceClassification", NLI_LABELS, True),
        ("mpnet", "SequenceClassification", ["LABEL_0"], False),
        ("albert", "MultipleChoice", ["score"], True),
    ],
)
def test_probabilities_follow_from_head_logits_of_text_pairs(tmp_path, family, head, labels, is_fact_first):
    directory = write_head_checkpoint(tmp_path / "model", family, head, labels)
    queries = [(fact.text, f"{QUESTION.text} {option.text}") for option in QUESTION.options for fact in option.facts]
    pairs = [*(pair if is_fact_first else pair[::-1] for pair in queries), (QUESTION.text, "drawer")]
    logits = np.array(list(compute_pair_logits(directory, pairs)))
    scores = logits[:, 0] if len(labels) == 1 else special.logit(special.softmax(logits, axis=1)[:, 1])
    expected = special.softmax([scores[0], special.softmax(scores[1:3]) @ scores[1:3], scores[3]])
    answer = next(Headhunter.load(directory, precision="float32").predict([QUESTION]))
    assert np.ptp(expected) > 1e-3
    assert answer.probabilities == pytest.approx(expected, abs=1e-5)
    assert np.argmax(answer.weights[1]) == np.argmax(scores[1:3])


def test_checkpoint_retrieves_from_corpus_and_also_answers_without_one(nli_checkpoint, tmp_path):
    (tmp_path / "facts.txt").write_text("Milk is kept in the fridge.\n")
    for flags, fact_count in [({"corpus": tmp_path / "facts.txt"}, 1), ({}, 0)]:
        answer = Headhunter.load(nli_checkpoint, **flags).ask(QUESTION.text, ["oven", "fridge"])
        assert len(answer.question.options[1].facts) == fact_count


def test_sentence_encoder_answers_by_similarity(tmp_path):
    directory = shutil.copytree(CHECKPOINTS / "bert", tmp_path / "model")
    (directory / "1_Pooling").mkdir()
    (directory / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    questions = [
        create_question("milk is cold", oven=[first], fridge=[second])
        for first, second in [("milk is cold", "bread was baked there"), ("bread was baked there", "milk is cold")]
    ]
    assert [answer.text for answer in Headhunter.load(directory).predict(questions)] == ["oven", "fridge"]


def test_checkpoint_without_usable_head_is_rejected_for_answering(tmp_path):
    sentiment = write_head_checkpoint(tmp_path / "model", "bert", "SequenceClassification", ["NEGATIVE", "POSITIVE"])
    with pytest.raises(HeadhunterError, match="NEGATIVE, POSITIVE, cannot score options"):
        Headhunter.load(sentiment)
    with pytest.raises(HeadhunterError, match="no trained head"):
        Headhunter.load(CHECKPOINTS / "bert")
    assert create_model_config(sentiment) == create_model_config()


@pytest.mark.parametrize("flags", [{"task_name": "rerank_csqa"}, {"task_name": "baseline"}, {"layout": "shared"}])
def test_paper_models_and_other_layouts_use_only_encoder(nli_checkpoint, flags):
    assert create_model_config(nli_checkpoint).head.labels == NLI_LABELS
    assert create_model_config(nli_checkpoint, **flags) == create_model_config(**flags)


def test_job_of_release_0_5_keeps_dropping_head_and_rewriting_quotes(dataset_directory, tmp_path):
    directory = write_head_checkpoint(tmp_path / "model", "xlm-roberta", "MultipleChoice")
    settings = TrainSettings.from_flags(
        **create_train_flags(dataset_directory, tmp_path / "runs", origin_model=directory)
    )
    for stored_defaults, is_new in [({"pretrained_head": False, "keep_quotes": False}, False), (None, True)]:
        inputs = MultipleChoiceInputs(settings, stored_defaults)
        assert bool(inputs.create_job(settings, 1).manifest.model["head"]) == is_new
        assert inputs.vocabulary.keep_quotes == is_new


@pytest.mark.slow
def test_training_under_xla_starts_from_head_and_its_run_exports(dataset_directory, tmp_path):
    directory = write_head_checkpoint(tmp_path / "model", "modernbert", "SequenceClassification")
    flags = create_train_flags(dataset_directory, tmp_path / "runs", origin_model=directory)
    flags |= {"learning_rate": 1e-7, "xla": True}
    run = headhunter_tf.train(**flags)["model"]
    job = create_job(flags)
    job.run.check_compatible(job.manifest)

    initial, trained = load_pretrained_checkpoint(directory).read_weights(True), read_best_weights(run)
    assert 0 < np.abs(trained["pretrained_head/hidden/kernel"] - initial["pretrained_head/hidden/kernel"]).max() < 1e-5
    assert trained["head/kernel"].any()
    models = [Headhunter.load(name, precision="float32") for name in (run, directory)]
    actual, expected = (np.log(next(model.predict([MILK])).probabilities) for model in models)
    temperature = job.run.read_best_metrics()["temperature"]
    np.testing.assert_allclose(np.diff(actual) * temperature, np.diff(expected), atol=2e-3)
    models[0].export(tmp_path / "export")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["xlm-roberta", "mpnet"])
def test_checkpoint_exports_with_its_retrieval_settings(tmp_path, family):
    model = Headhunter.load(write_head_checkpoint(tmp_path / "model", family, "MultipleChoice"))
    # The export verifies its outputs and its ops in a new process.
    metadata = json.loads(Path(model.export(tmp_path / "export"), "assets.extra/headhunter.json").read_text())
    assert metadata["cs_mode"] == "anyQA-Match"
