"""What a release stored must give the same outputs, and resume to the same weights, in every later release."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import headhunter_tf
from headhunter_tf import HeadhunterError
from headhunter_tf.modeling.layers import soft_filter
from headhunter_tf.modeling.weights import create_dense_layer
from headhunter_tf.tasks.multiple_choice import records
from headhunter_tf.training.checkpoints import open_checkpoint
from tests.stored.write_fixtures import compute_outputs, copy_checkpoints
from tests.support import CHECKPOINTS, MILK, ROOT

STORED = ROOT / "tests/stored"
EXPECTED = json.loads((STORED / "release_0_5/expected.json").read_text())


@pytest.fixture
def stored_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "release_0_5", tmp_path / "stored"))
    monkeypatch.setenv("HEADHUNTER_CACHE", "cache")
    copy_checkpoints()


def assert_outputs_equal(name, state):
    run = EXPECTED["runs"][name]
    # Resuming fits the temperature again, and release 0.5 rounded it to a grid with steps of 3%.
    tolerance = 1e-4 if state == "paused" else 1e-2
    for actual, expected in zip(compute_outputs(f"runs/{name}", run["flags"]["dev_file"]), run[state], strict=True):
        assert actual == pytest.approx(expected, abs=tolerance)


def assert_resumed_weights_equal(name):
    actual = open_checkpoint(tf.train.latest_checkpoint(f"runs/{name}/checkpoints"))
    expected = safetensors.numpy.load_file(f"resumed/{name}.safetensors")
    assert {key for key in actual if not key.startswith("slots/")} == {*expected, "step"}
    for key, value in expected.items():
        np.testing.assert_allclose(actual[key], value, rtol=0, atol=2e-5, err_msg=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_paused_run_has_same_outputs_and_resumes_to_same_weights(stored_copy, monkeypatch, caplog, name):
    monkeypatch.setattr("headhunter_tf.inference.local.EAGER_QUESTION_COUNT", 100)
    monkeypatch.setattr(records, "attach_facts", lambda *_: pytest.fail("the stored TFRecords were not used"))
    assert_outputs_equal(name, "paused")
    with caplog.at_level(logging.INFO, "absl"):
        assert headhunter_tf.train(**EXPECTED["runs"][name]["flags"])["finished"]
    assert "Resuming from step 2" in caplog.text
    assert_resumed_weights_equal(name)
    assert_outputs_equal(name, "resumed")
    assert json.loads(Path(f"runs/{name}/run.json").read_text())["format"] == 2


@pytest.mark.slow
def test_renamed_weight_fails_to_load_and_to_resume(stored_copy, monkeypatch):
    def create_renamed_layer(name, *arguments, **options):
        return create_dense_layer(name.replace("features", "renamed"), *arguments, **options)

    monkeypatch.setattr(soft_filter, "create_dense_layer", create_renamed_layer)
    with pytest.raises(HeadhunterError, match="soft_filter/renamed/bias is missing"):
        assert_outputs_equal("defaults", "paused")
    with pytest.raises(HeadhunterError, match=r"checkpoints: the tensor .*soft_filter/renamed/bias is missing"):
        headhunter_tf.train(**EXPECTED["runs"]["defaults"]["flags"])


@pytest.mark.slow
def test_interrupted_search_resumes_to_same_trials(stored_copy):
    expected = EXPECTED["search"]
    result = headhunter_tf.tune(**expected["flags"])
    assert [trial.values for trial in result.trials] == expected["values"]
    metrics = [json.loads(Path(f"runs/search/trials/{trial.id}/metrics.json").read_text()) for trial in result.trials]
    assert [entry["loss"] for entry in metrics] == pytest.approx(expected["losses"], abs=1e-4)


@pytest.mark.slow
def test_interrupted_generator_resumes_to_same_weights(stored_copy):
    pytest.importorskip("en_core_web_sm")
    with pytest.raises(HeadhunterError, match="no new question"):
        headhunter_tf.augment(**EXPECTED["generator"]["flags"])
    assert_resumed_weights_equal("generator")


def test_cached_index_of_older_analyzer_is_rebuilt_and_kept(stored_copy):
    indexes = set(Path("cache/indexes").glob("*/"))
    retrieved = headhunter_tf.retrieve("dev.csv", corpus="facts.txt", cs_len=3)
    assert [question.to_json() for question in retrieved] == EXPECTED["retrieved"]
    assert indexes < set(Path("cache/indexes").glob("*/"))


@pytest.mark.slow
def test_release_0_1_run_has_same_outputs_and_resumes(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(shutil.copytree(STORED / "release_0_1", tmp_path / "stored"))
    expected = json.loads(Path("expected.json").read_text())
    model = headhunter_tf.load("run", precision="float32")
    answer = model.ask(expected["question"], [option["text"] for option in expected["options"]]).to_json()
    for option, expected_option in zip(answer["options"], expected["options"], strict=True):
        assert option["probability"] == pytest.approx(expected_option["probability"], abs=1e-4)
        assert [fact["source"] for fact in option["facts"]] == [fact["source"] for fact in expected_option["facts"]]
    flags = {
        "train_file": "train.csv",
        "dev_file": "dev.csv",
        "corpus": "facts.txt",
        "cs_len": 4,
        "num_train_epochs": 2,
    }
    with caplog.at_level(logging.INFO, "absl"):
        metrics = headhunter_tf.train(
            **flags, origin_model=CHECKPOINTS / "albert", output_dir=".", save_model_name="run"
        )
    assert metrics["finished"] and "Resuming from step 2" in caplog.text


@pytest.mark.parametrize("name", ["apart", "both", "transformer", "bidaf"])
def test_release_0_2_run_has_same_outputs(name):
    model = headhunter_tf.load(STORED / "release_0_2" / name, precision="float32")
    if isinstance(model, headhunter_tf.Headhunter):
        outputs = list(next(model.predict([MILK])).probabilities)
    else:
        answer = model.ask("Where is milk kept?", "Bread is baked in an oven. Milk is kept in the fridge.")
        outputs = [answer.best.start, answer.best.end, answer.confidence]
    assert outputs == pytest.approx(json.loads((STORED / "release_0_2/expected.json").read_text())[name], abs=1e-4)
