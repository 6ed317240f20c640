"""Dev splits and stored defaults. No TensorFlow."""

import shutil

import numpy as np
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.tasks.multiple_choice import inputs as multiple_choice_inputs
from tests.support import create_job, create_train_flags, read_training_inputs


@pytest.fixture
def flags(dataset_directory, tmp_path):
    return create_train_flags(dataset_directory, tmp_path, cs_len=None)


def test_dev_set_is_held_out_without_dev_file(flags):
    inputs = read_training_inputs(flags | {"dev_file": None})
    assert len(inputs.train_questions) + len(inputs.dev_questions) == 192
    assert 10 <= len(inputs.dev_questions) <= 30


def test_train_questions_in_dev_file_are_dropped(flags, dataset_directory, tmp_path):
    train_file = shutil.copy(dataset_directory / "train.csv", tmp_path)
    with open(train_file, "a") as file:
        file.writelines((dataset_directory / "dev.csv").read_text().splitlines(keepends=True)[1:6])
    assert len(read_training_inputs(flags | {"train_file": train_file}).train_questions) == 192


def test_unlabelled_train_questions_are_rejected(flags, tmp_path):
    (tmp_path / "train.csv").write_text("question,A,B\nWhich?,this,that\n")
    with pytest.raises(HeadhunterError, match="1 of 1 questions have no answer"):
        read_training_inputs(flags | {"train_file": tmp_path / "train.csv"})


@pytest.mark.parametrize(("batch_size", "expected"), [(16, 10), (2, 4), (1, 2)])
def test_default_epochs_increase_with_fewer_updates_per_epoch(flags, batch_size, expected):
    job = create_job(flags | {"num_train_epochs": None, "train_batch_size": batch_size})
    assert job.optimizer.num_train_epochs == expected


@pytest.fixture
def stored_manifest(flags, monkeypatch):
    """Starts a run with `flags`, and then changes the defaults of `cs_len` and `layout`, as a later release might."""
    job = create_job(flags)
    with job.run.open_for_training(job.manifest, job.save_assets):
        job.run.save_best_model({"head/kernel": np.zeros(1)}, {})
    monkeypatch.setattr(multiple_choice_inputs, "DEFAULT_FACT_COUNT", 9)
    monkeypatch.setattr(PretrainedCheckpoint, "is_sentence_encoder", True)
    return job.manifest


def test_run_keeps_stored_defaults_and_new_run_gets_current_ones(flags, stored_manifest):
    resumed, new = create_job(flags), create_job(flags | {"save_model_name": "new"})
    resumed.run.check_compatible(resumed.manifest)
    assert resumed.manifest == stored_manifest
    assert (resumed.manifest.settings["cs_len"], resumed.manifest.settings["layout"]) == (20, "shared")
    assert (new.manifest.settings["cs_len"], new.manifest.settings["layout"]) == (9, "apart")


@pytest.mark.usefixtures("stored_manifest")
@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"cs_len": 9}, r"cs_len \(20, now 9\)"), ({"layout": "apart"}, r"layout \(shared, now apart\)")],
)
def test_explicit_flag_that_differs_from_stored_default_is_rejected(flags, overrides, message):
    job = create_job(flags | overrides)
    with pytest.raises(HeadhunterError, match=message):
        job.run.check_compatible(job.manifest)


def test_explicit_flag_that_equals_stored_default_is_accepted(flags, stored_manifest):
    assert create_job(flags | {"cs_len": 20, "layout": "shared"}).manifest.identity == stored_manifest.identity
