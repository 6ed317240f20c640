import hashlib
import json
import logging
from pathlib import Path

import fsspec
import pytest
import tensorflow as tf
from fsspec.implementations.memory import MemoryFileSystem
from msgspec.structs import replace

import headhunter_tf
from headhunter_tf import Headhunter, HeadhunterError
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice import inputs, models
from headhunter_tf.tasks.multiple_choice.config import FactSelectionConfig
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary
from tests.support import CHECKPOINTS, CONVERGENCE_FLAGS, create_job, create_train_flags
from tests.tiny import TinyModel, load_tiny_checkpoint, read_best_weights


def hash_files(directory):
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in Path(directory).rglob("*") if file.is_file()}


@pytest.fixture
def flags(dataset_directory, tmp_path):
    return create_train_flags(dataset_directory, tmp_path)


@pytest.fixture
def resume_flags(flags, trained_run_copy):
    """The flags with which `trained_run_copy` was trained."""
    return flags | CONVERGENCE_FLAGS | {"save_model_name": Path(trained_run_copy).name}


def test_model_generalizes_to_unseen_entities_through_corpus(trained_run, dataset_directory):
    assert Headhunter.load(trained_run).evaluate(dataset_directory / "dev.csv")["accuracy"] >= 0.9


@pytest.mark.slow
def test_model_without_facts_stays_at_chance_and_logs_warning(flags, caplog):
    with caplog.at_level(logging.WARNING):
        metrics = headhunter_tf.train(**flags | CONVERGENCE_FLAGS | {"cs_len": 0})
    assert metrics["accuracy"] < 0.55
    assert "at chance" in caplog.text


def test_evaluate_matches_stored_metrics(trained_run, dataset_directory):
    expected = json.loads(Path(trained_run, "metrics.json").read_text())
    actual = Headhunter.load(trained_run, precision="float32").evaluate(dataset_directory / "dev.csv")
    assert (actual["accuracy"], actual["count"]) == (pytest.approx(expected["accuracy"]), 60)
    assert list(Path(trained_run, "logs").rglob("events.out.tfevents.*"))


def test_finished_run_is_not_modified(resume_flags, trained_run_copy):
    hashes = hash_files(trained_run_copy)
    assert headhunter_tf.train(**resume_flags | {"train_batch_size": 4, "gradient_accumulation_steps": 4})["finished"]
    assert hash_files(trained_run_copy) == hashes


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"origin_model": str(CHECKPOINTS / "albert")}, "another .*origin_model"),
        ({"learning_rate": 1e-3}, r"learning_rate \(0.003, now 0.001\)"),
        ({"layout": "cross"}, "layout"),
        ({"train_batch_size": 8}, "questions in an update"),
        ({"dev_file": None}, "training questions"),
    ],
)
def test_different_run_in_same_directory_is_rejected(resume_flags, trained_run_copy, overrides, message):
    hashes = hash_files(trained_run_copy)
    with pytest.raises(HeadhunterError, match=message):
        headhunter_tf.train(**resume_flags | overrides)
    assert hash_files(trained_run_copy) == hashes


def test_modified_corpus_is_rejected(resume_flags, dataset_directory, tmp_path):
    (tmp_path / "facts.txt").write_text((dataset_directory / "facts.txt").read_text() + "one more fact\n")
    with pytest.raises(HeadhunterError, match="another corpus"):
        headhunter_tf.train(**resume_flags | {"corpus": tmp_path / "facts.txt"})


def test_directory_with_other_files_is_rejected(flags, tmp_path):
    (tmp_path / "headhunter" / "logs").mkdir(parents=True)
    with pytest.raises(HeadhunterError, match="holds other files"):
        headhunter_tf.train(**flags)


def test_locked_run_is_rejected(resume_flags, trained_run_copy):
    Path(trained_run_copy, "metrics.json").unlink()
    with RunDirectory(trained_run_copy).hold_lock(), pytest.raises(HeadhunterError, match="another process"):
        headhunter_tf.train(**resume_flags)


def test_resumed_run_keeps_stored_constants(resume_flags, trained_run_copy, monkeypatch):
    resolve_model_config, create_model, configs = inputs.resolve_model_config, models.create_model, []

    def resolve_retuned_config(*arguments):
        fact_selection = FactSelectionConfig(length_offset=1)
        return replace(resolve_model_config(*arguments), exact_match_scale=50.0, fact_selection=fact_selection)

    def record_config(config, *arguments):
        configs.append(config)
        return create_model(config, *arguments)

    monkeypatch.setattr(inputs, "resolve_model_config", resolve_retuned_config)
    monkeypatch.setattr(models, "create_model", record_config)
    run = RunDirectory(trained_run_copy)
    stored_manifest = run.read_manifest()
    assert create_job(resume_flags).manifest.model["exact_match_scale"] == 50
    Path(trained_run_copy, "metrics.json").unlink()
    assert headhunter_tf.train(**resume_flags)["finished"]
    [config] = configs
    assert config.exact_match_scale == stored_manifest.model["exact_match_scale"] != 50
    assert config.fact_selection == FactSelectionConfig()
    assert run.read_manifest() == stored_manifest


def test_init_from_loads_weights_and_requires_same_encoder(trained_run, flags):
    flags |= {"init_from": trained_run, "learning_rate": 1e-6, "num_train_epochs": 0.1}
    assert headhunter_tf.train(**flags)["accuracy"] >= 0.9
    with pytest.raises(HeadhunterError, match="another init_from"):
        headhunter_tf.train(**flags | {"init_from": None})
    with pytest.raises(HeadhunterError, match="another encoder"):
        headhunter_tf.train(**flags | {"origin_model": CHECKPOINTS / "albert"})


def test_new_roberta_run_tokenizes_option_as_in_fact_even_if_init_from_does_not(flags, tmp_path):
    def has_consistent_tokens(run):
        fact, option = Tokenizer(Vocabulary.load(run))(tf.constant(["it is in the water", "water"])).to_list()
        return fact[-len(option) :] == option

    initial_run = TinyModel("roberta", config_fields={"leading_space": False}).save_run(tmp_path / "initial")
    job = create_job(flags | {"origin_model": CHECKPOINTS / "roberta", "init_from": initial_run.path})
    job.save_assets(job.run)
    assert not has_consistent_tokens(initial_run)
    assert has_consistent_tokens(job.run)


def test_training_updates_all_encoder_weights_except_frozen_embeddings(trained_run):
    before, after = load_tiny_checkpoint("bert").read_weights(), read_best_weights(trained_run)
    assert [name for name in before if (before[name] == after[name]).all()] == ["encoder/words"]


@pytest.mark.slow
def test_non_finite_loss_stops_run_before_saving(flags, tmp_path):
    with pytest.raises(HeadhunterError, match="the loss is not finite"):
        headhunter_tf.train(**flags, learning_rate=1e30, warmup=0)
    assert not RunDirectory(str(tmp_path / "headhunter")).has_model()


@pytest.mark.slow
def test_training_evaluation_and_export_work_in_object_store(dataset_directory):
    # TensorFlow has its own in-memory ram://, so both file system layers receive a URL, as they do with gs://.
    class RamFileSystem(MemoryFileSystem):
        protocol = "ram"

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("ram://"))

    fsspec.register_implementation("ram", RamFileSystem, clobber=True)
    for name in ("train.csv", "dev.csv", "facts.txt"):
        RamFileSystem().pipe(f"ram://data/{name}", (dataset_directory / name).read_bytes())
    files = {"train_file": "ram://data/train.csv", "dev_file": "ram://data/dev.csv", "corpus": "ram://data/facts.txt"}
    metrics = headhunter_tf.train(**create_train_flags(dataset_directory, "ram://runs", **files))
    model = Headhunter.load("ram://runs/headhunter", precision="float32")
    assert model.evaluate("ram://data/dev.csv")["accuracy"] == pytest.approx(metrics["accuracy"])
    assert model.export("ram://serving") == "ram://serving/1"
    assert RamFileSystem().exists("ram://serving/1/saved_model.pb")
