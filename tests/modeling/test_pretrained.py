import json
import logging
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy

from headhunter_tf import HeadhunterError
from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.storage.run_directory import is_run_path
from tests.support import CHECKPOINTS, create_job, create_train_flags, write_head_checkpoint


@pytest.fixture
def checkpoint_directory(tmp_path):
    return shutil.copytree(CHECKPOINTS / "bert", tmp_path / "roberta-by-name")


def test_missing_tensor_is_named(checkpoint_directory):
    file = checkpoint_directory / "model.safetensors"
    tensors = safetensors.numpy.load_file(file)
    del tensors["bert.encoder.layer.1.output.dense.bias"]
    safetensors.numpy.save_file(tensors, file)
    with pytest.raises(HeadhunterError, match=r"encoder\.layer\.1\.output\.dense\.bias is missing"):
        load_pretrained_checkpoint(str(checkpoint_directory)).read_weights()


def test_truncated_weight_file_is_rejected(checkpoint_directory):
    file = checkpoint_directory / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(HeadhunterError, match=r"model\.safetensors: the weights cannot be read"):
        load_pretrained_checkpoint(str(checkpoint_directory)).read_weights()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model_type": "deberta-v2"}, "'deberta-v2', is not supported"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
    ],
)
def test_unsupported_config_is_rejected(checkpoint_directory, overrides, message):
    file = checkpoint_directory / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | overrides))
    with pytest.raises(HeadhunterError, match=message):
        load_pretrained_checkpoint(str(checkpoint_directory))


def test_family_is_read_from_config_instead_of_directory_name(checkpoint_directory):
    assert load_pretrained_checkpoint(str(checkpoint_directory)).config.family == "bert"


def test_pickled_weights_are_rejected(checkpoint_directory):
    (checkpoint_directory / "model.safetensors").rename(checkpoint_directory / "pytorch_model.bin")
    with pytest.raises(HeadhunterError, match=r"no model\.safetensors"):
        load_pretrained_checkpoint(str(checkpoint_directory))


def test_pinned_revision_is_downloaded_once(tmp_path, monkeypatch):
    revisions = []

    def download_snapshot(name, revision, allow_patterns):
        revisions.append(revision)
        snapshot = tmp_path / f"models--{name.replace('/', '--')}" / "snapshots" / revision
        snapshot.mkdir(parents=True, exist_ok=True)
        for pattern in allow_patterns:
            for file in (CHECKPOINTS / "t5").glob(pattern):
                shutil.copy(file, snapshot)
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    directory = load_pretrained_checkpoint(DEFAULT_MODEL, T5Config).directory
    assert re.fullmatch("[0-9a-f]{40}", revisions[0])
    revisions.clear()
    assert load_pretrained_checkpoint(DEFAULT_MODEL, T5Config).directory == directory
    assert revisions == []


@pytest.mark.parametrize("include_head", [False, True])
def test_unused_weights_are_logged(tmp_path, caplog, include_head):
    checkpoint = load_pretrained_checkpoint(write_head_checkpoint(tmp_path / "model", "bert", "QuestionAnswering"))
    with caplog.at_level(logging.INFO, "absl"):
        checkpoint.read_weights(include_head)
    assert "cls.predictions.transform.dense" in caplog.text
    assert "encoder.layer" not in caplog.text
    assert ("qa_outputs" in caplog.text) != include_head


def test_transformers_4_config_of_modernbert_is_equivalent(tmp_path):
    directory = shutil.copytree(CHECKPOINTS / "modernbert", tmp_path / "model")
    config = json.loads((directory / "config.json").read_text())
    del config["layer_types"], config["rope_parameters"]
    config |= {"global_attn_every_n_layers": 3, "global_rope_theta": 160000.0, "local_rope_theta": 10000.0}
    (directory / "config.json").write_text(json.dumps(config))
    expected = load_pretrained_checkpoint(str(CHECKPOINTS / "modernbert")).config
    assert load_pretrained_checkpoint(str(directory)).config == expected


class FakeHub:
    """One repository, whose `branches` map to commits and whose `commits` map to checkpoint directories."""

    def __init__(self, cache_directory, commits):
        self.cache_directory, self.commits = cache_directory, commits
        self.branches = {None: "a" * 40, "v2": "b" * 40}

    def download_snapshot(self, name, revision, allow_patterns):
        assert name == "owner/model"
        commit = self.branches.get(revision, revision)
        (snapshot := self.cache_directory / commit).mkdir(parents=True, exist_ok=True)
        for file in (file for pattern in allow_patterns for file in self.commits[commit].glob(pattern)):
            shutil.copy(file, snapshot)
        return str(snapshot)


@pytest.fixture
def hub(tmp_path, monkeypatch, checkpoint_directory):
    fake = FakeHub(tmp_path / "hub", {"a" * 40: checkpoint_directory, "b" * 40: CHECKPOINTS / "roberta"})
    monkeypatch.setattr("huggingface_hub.snapshot_download", fake.download_snapshot)
    return fake


def test_revision_selects_commit(hub):
    checkpoint = load_pretrained_checkpoint("owner/model@v2")
    assert (checkpoint.config.family, checkpoint.pinned_name) == ("roberta", "owner/model@" + "b" * 40)
    assert not is_run_path("owner/model@refs/pr/1")


@pytest.mark.parametrize("removed_key", ["model_type", "hidden_size"])
def test_invalid_config_is_rejected_before_weights_are_downloaded(hub, checkpoint_directory, removed_key):
    config = json.loads((checkpoint_directory / "config.json").read_text())
    del config[removed_key]
    (checkpoint_directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(HeadhunterError, match=removed_key):
        load_pretrained_checkpoint("owner/model")
    assert [file.name for file in hub.cache_directory.glob("*/*")] == ["config.json"]


def test_resumed_run_uses_stored_revision(hub, dataset_directory, tmp_path):
    flags = create_train_flags(dataset_directory, tmp_path / "runs", origin_model="owner/model")
    job = create_job(flags)
    with job.run.open_for_training(job.manifest, job.save_assets):
        job.run.save_best_model({"head/kernel": np.zeros(1)}, {})
    hub.branches[None] = "b" * 40
    assert create_job(flags).manifest == job.manifest
    assert create_job(flags | {"save_model_name": "new"}).manifest.model["encoder"]["family"] == "roberta"
    with pytest.raises(HeadhunterError, match=r"another .*origin_model"):
        job.run.check_compatible(create_job(flags | {"origin_model": "owner/model@v2"}).manifest)
