import errno
import os
from pathlib import Path

import numpy as np
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.run_directory import RunDirectory

MANIFEST = JobManifest(task="multiple_choice", identity={})
WEIGHTS = {"head/kernel": np.arange(6, dtype=np.float32)}
METRICS = {"accuracy": 0.5}


@pytest.fixture
def finished_run(tmp_path):
    run = RunDirectory(str(tmp_path))
    with run.open_for_training(MANIFEST, save_assets=lambda _: None):
        run.save_best_model(WEIGHTS, METRICS)
        run.mark_finished(METRICS)
    return run


@pytest.mark.parametrize("content", ['{"tool": "other"}', '{"format": 1}', '{"format": 2}', "[]"])
def test_run_json_of_another_program_is_rejected(tmp_path, content):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(HeadhunterError, match=r"run\.json"):
        RunDirectory(str(tmp_path)).check_compatible(MANIFEST)


def test_run_is_not_finished_after_model_is_deleted(finished_run):
    assert finished_run.read_final_metrics() == METRICS
    finished_run.delete_model()
    assert finished_run.read_final_metrics() is None


def test_newest_process_takes_over_lock_in_object_store():
    older, newer = (RunDirectory("memory://bucket/contested") for _ in range(2))
    with older.hold_lock(), newer.hold_lock():
        newer.save_best_model(WEIGHTS, METRICS)
        with pytest.raises(HeadhunterError, match="taken this lock over"):
            older.save_best_model(WEIGHTS, {})
    assert newer.read_best_metrics() == METRICS


def test_full_disk_leaves_best_model_intact(finished_run, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    file_names = sorted(os.listdir(finished_run.path))
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(HeadhunterError, match="No space left"):
        finished_run.save_best_model({name: 0 * value for name, value in WEIGHTS.items()}, METRICS)
    with finished_run.open_best_model() as (weights, _):
        np.testing.assert_equal(dict(weights), WEIGHTS)
    assert sorted(os.listdir(finished_run.path)) == file_names


def test_truncated_model_file_is_rejected(finished_run):
    file = Path(finished_run.model_file)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(HeadhunterError, match=r"best\.safetensors: the weights cannot be read"):
        finished_run.read_best_metrics()
