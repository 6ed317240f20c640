import os
import subprocess
import threading

import keras_tuner
import pytest
from keras_tuner.src.distribute.oracle_client import OracleClient

from headhunter_tf.config.base import format_flags
from headhunter_tf.tuning import chief
from tests.support import COMMAND, create_train_flags, find_free_port

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def oracle_address(monkeypatch):
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(find_free_port()))


def test_chief_and_two_workers_exit_after_failed_trial(dataset_directory, tmp_path):
    search_flags = {"search": ["learning_rate=1e-3,2e-3,1e30"], "tuner": "random", "warmup": 0}
    command = [*COMMAND, "tune", *format_flags(create_train_flags(dataset_directory, tmp_path, **search_flags))]
    processes = [
        subprocess.Popen(command, env=os.environ | {"KERASTUNER_TUNER_ID": tuner_id}, stdout=subprocess.PIPE, text=True)
        for tuner_id in ("chief", "tuner0", "tuner1")
    ]
    try:
        table, *_ = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(table.splitlines()) == 4 and table.count("failed") == 1
    assert "--learning_rate=0.00" in (tmp_path / "search/best.flags").read_text()


def test_chief_fails_trial_after_worker_timeout(tmp_path, monkeypatch):
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "tuner0")
    space = keras_tuner.HyperParameters()
    space.Float("warmup", 0, 1)
    oracle = keras_tuner.oracles.RandomSearchOracle("val_loss", max_trials=1, hyperparameters=space)
    oracle._set_project_dir(str(tmp_path), "oracle")
    chief_thread = threading.Thread(target=chief.serve_oracle, args=(oracle, 1), daemon=True)
    chief_thread.start()
    trial = OracleClient(oracle).create_trial("tuner0")
    chief_thread.join(60)
    assert not chief_thread.is_alive()
    assert oracle.trials[trial.trial_id].status == "FAILED"
