import json
import logging
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf import Headhunter, HeadhunterError
from headhunter_tf.config.common import DEFAULT_EMBEDDING_MODEL
from headhunter_tf.inference.retrieval_models import EmbeddingModel, RerankingModel
from tests.inference.fake_server import FakeServer
from tests.support import CHECKPOINTS, write_head_checkpoint, write_sentence_encoder

TEXTS = ["Milk is kept cold.", "", "Bees make honey in summer, and 北京 is far away.", "a"]
FACTS = "Milk is kept in a fridge.\nBees make honey.\nAn oven bakes bread.\n"


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return EmbeddingModel(write_sentence_encoder(tmp_path_factory.mktemp("models") / "embedder"))


@pytest.fixture(scope="module", params=["bert", "roberta"])
def reranker(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "reranker"
    return RerankingModel(write_head_checkpoint(directory, request.param, "SequenceClassification", ["LABEL_0"]))


def create_reference_batch(directory, *texts):
    """One unpadded row, from the checkpoint's own tokenizer."""
    from transformers import AutoTokenizer

    encoding = AutoTokenizer.from_pretrained(directory)(*texts, return_token_type_ids=True)
    length = len(encoding["input_ids"])
    return {
        "token_ids": tf.constant(encoding["input_ids"]),
        "type_ids": tf.constant(encoding["token_type_ids"]),
        "positions": tf.range(length),
        "attention_group_ids": tf.zeros([1, length], tf.int32),
        "cls_positions": tf.zeros([1, 1], tf.int32),
    }


def test_embedding_is_normalized_mean_of_hidden_states(embedder):
    encoder = embedder.create_serving_module().model.encoder
    means = [np.mean(encoder.encode_tokens(create_reference_batch(embedder.name, text)), axis=0) for text in TEXTS]
    np.testing.assert_allclose(embedder(TEXTS), means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5)


def test_default_model_equals_the_same_checkpoint_by_directory(embedder):
    np.testing.assert_allclose(EmbeddingModel(DEFAULT_EMBEDDING_MODEL)(TEXTS), embedder(TEXTS), atol=1e-6)


def test_text_beyond_the_window_changes_the_embedding(embedder):
    filler = "milk is cold " * 400
    first, second, repeated = embedder([filler + "bees " * 300, filler + "oven " * 300, filler + "bees " * 300])
    np.testing.assert_allclose(first, repeated, atol=1e-6)
    assert np.abs(first - second).max() > 1e-3


def test_reranker_scores_the_tokenizers_pair_encoding(reranker):
    model, texts = reranker.create_serving_module().model, [text for text in TEXTS if text]
    batches = [create_reference_batch(reranker.name, "Where is milk?", text) for text in texts]
    expected = [tf.sigmoid(model.head.compute_logits(model.encoder, batch))[0, 0].numpy() for batch in batches]
    np.testing.assert_allclose(reranker(["Where is milk?"] * len(texts), texts), expected, atol=1e-5)


def test_reranker_reports_only_a_truncated_query(reranker, caplog):
    with caplog.at_level(logging.WARNING, "absl"):
        reranker(["milk"], ["cold " * 1000])
        assert "truncated" not in caplog.text
        reranker(["milk " * 1000], ["cold"])
    assert "1 queries were truncated" in caplog.text


@pytest.mark.parametrize(("model_class", "message"), [(EmbeddingModel, "mean pooling"), (RerankingModel, "one label")])
def test_unsuitable_checkpoint_is_rejected(model_class, message):
    with pytest.raises(HeadhunterError, match=message):
        model_class(str(CHECKPOINTS / "bert")).create_serving_module()


def test_index_and_retrieve_embed_only_on_request(tmp_path, run_cli):
    (tmp_path / "facts.txt").write_text(FACTS)
    (tmp_path / "quiz.jsonl").write_text(json.dumps({"question": "Which?", "options": ["zebra", "bees"]}))

    def count_facts(*flags):
        output = run_cli("retrieve", f"--corpus={tmp_path}/facts.txt", f"--input={tmp_path}/quiz.jsonl", *flags)
        return output.count("facts.txt:")

    assert "vector_index" not in run_cli("index", f"--corpus={tmp_path}/facts.txt")
    assert json.loads(run_cli("index", f"--corpus={tmp_path}/facts.txt", "--retrieval=hybrid"))["vector_index"]
    assert (count_facts(), count_facts("--retrieval=hybrid")) == (1, 6)


@pytest.mark.slow
def test_client_matches_local_retrieval_without_tensorflow(tmp_path):
    (tmp_path / "facts.txt").write_text(FACTS)
    reranker = write_head_checkpoint(tmp_path / "reranker", "bert", "SequenceClassification", ["LABEL_0"])
    flags = {"model": str(CHECKPOINTS / "t5"), "corpus": str(tmp_path / "facts.txt"), "reranker": reranker}
    model = Headhunter.load(**flags, precision="float32")
    expected = model.ask("Which?", ["zebra", "yak"])
    model.export(tmp_path / "serving")
    program = (
        "import json, sys; from headhunter_tf import Headhunter;"
        "answer = Headhunter.load(**json.loads(sys.argv[1])).ask('Which?', ['zebra', 'yak']);"
        "print(json.dumps([answer.evidence.text, answer.probabilities, 'tensorflow' in sys.modules]))"
    )
    with FakeServer(str(tmp_path / "serving")) as server:
        assert server.warmup_count == 6
        flags |= {"server": server.grpc_address, "cache_dir": str(tmp_path / "empty")}
        output = subprocess.check_output([sys.executable, "-c", program, json.dumps(flags)])
        assert json.loads(output) == [expected.evidence.text, pytest.approx(expected.probabilities, abs=1e-4), False]
        with pytest.raises(HeadhunterError, match="the server's embedding_model is sentence-transformers/"):
            Headhunter.load(**flags, embedding_model="other").ask("Which?", ["zebra", "yak"])


@pytest.mark.slow
def test_trained_run_exports_no_embedder_by_default(trained_run, tmp_path):
    Headhunter.load(trained_run).export(tmp_path)
    with FakeServer(str(tmp_path)) as server:
        for address in (server.grpc_address, server.rest_address):
            with pytest.raises(HeadhunterError, match=r"has no signature 'embed'.*same --retrieval"):
                Headhunter.load(trained_run, server=address, retrieval="hybrid").ask("Which?", ["zebra", "yak"])
