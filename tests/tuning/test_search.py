import json
from pathlib import Path

import pytest

import headhunter_tf
from headhunter_tf import HeadhunterError
from headhunter_tf.cli.flags import parse_flags
from headhunter_tf.config.models import BidafSettings, MultipleChoiceSettings, ReaderSettings
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.tasks.multiple_choice import inputs, records
from headhunter_tf.tuning import search
from tests.support import create_job, create_train_flags
from tests.tasks.extractive_qa.tiny_reader import create_reader_flags, write_passage_dataset

SINGLE_TRIAL = {"tuner": "random", "max_trials": 1}
OPTIONAL_SETTINGS = {
    *("data_dir", "cache_dir", "elasticsearch", "retrieved_file", "task_name", "init_from", "crop_length"),
    *("tpu", "eval_batch_size", "steps_per_call", "check_loss_step", "stop_at_step", "language", "column"),
}
"""These remain unset after resolution."""
READER_SETTINGS, BIDAF_SETTINGS = set(ReaderSettings.get_names()), set(BidafSettings.get_names())
MULTIPLE_CHOICE_SETTINGS = {"corpus", *MultipleChoiceSettings.get_names()}


@pytest.fixture
def flags(dataset_directory, tmp_path):
    return create_train_flags(dataset_directory, tmp_path)


@pytest.fixture
def reader_flags(tmp_path):
    """The flags of each reader by name."""
    write_passage_dataset(tmp_path)
    return {
        "transformer": create_reader_flags(tmp_path, tmp_path),
        "bidaf": create_reader_flags(tmp_path, tmp_path, reader="bidaf", characters="none"),
    }


@pytest.fixture
def trial_jobs(monkeypatch):
    """Replaces training with a fake whose score is the warm-up fraction, and collects the jobs that it receives."""
    jobs = []

    def run_fake_job(job, devices):
        jobs.append(job)
        return {job.selection_metric.name: job.optimizer.warmup}

    monkeypatch.setattr(search, "run_training_job", run_fake_job)
    return jobs


@pytest.mark.slow
def test_search_retrieves_once_deletes_weights_and_its_flagfile_reproduces_best_trial(
    flags, tmp_path, monkeypatch, run_cli
):
    attach_facts, fact_counts = records.attach_facts, []

    def record_retrieval(questions, retriever, fact_count, query_mode):
        fact_counts.append(fact_count)
        return attach_facts(questions, retriever, fact_count, query_mode)

    monkeypatch.setattr(records, "attach_facts", record_retrieval)
    flags |= {"cache_dir": tmp_path / "cache", "cs_len": 2}
    result = headhunter_tf.tune(**flags, search=["cs_len=1,3"], tuner="random")
    assert sorted(trial.values["cs_len"] for trial in result.trials) == [1, 3]
    assert fact_counts == [3, 3]  # The training set and the dev set.
    assert not [*tmp_path.rglob("*.safetensors"), *tmp_path.rglob("ckpt-*")]
    assert (tmp_path / "search/trials.png").read_bytes().startswith(b"\x89PNG")
    metrics = json.loads(run_cli("train", f"--flagfile={result.flagfile}"))
    assert metrics["accuracy"] == pytest.approx(max(trial.score for trial in result.trials))


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["transformer", "bidaf"])
def test_reader_search_scores_by_f1_and_its_flagfile_reproduces_best_trial(reader_flags, tmp_path, run_cli, reader):
    specification = "hidden_size=12" if reader == "bidaf" else "learning_rate=0.005"
    result = headhunter_tf.tune(**reader_flags[reader], **SINGLE_TRIAL, search=[specification])
    [trial] = result.trials
    expected = json.loads((tmp_path / "search/trials" / trial.id / "metrics.json").read_text())
    assert trial.score == pytest.approx(expected["f1"])
    assert {f"--reader={reader}", f"--{specification}"} <= set(Path(result.flagfile).read_text().splitlines())
    actual = json.loads(run_cli("train", f"--flagfile={result.flagfile}"))
    assert (actual["f1"], actual["loss"]) == pytest.approx((expected["f1"], expected["loss"]), abs=1e-4)


@pytest.mark.parametrize(
    ("model", "inapplicable_names"),
    [
        ("shared_prefix", READER_SETTINGS | BIDAF_SETTINGS | {"general_facts", "factless_loss"}),
        ("bi_encoder", READER_SETTINGS | BIDAF_SETTINGS),
        (
            "baseline",
            READER_SETTINGS | BIDAF_SETTINGS | {"general_facts", "factless_loss", "interceptor_heads", "layout"},
        ),
        ("transformer", MULTIPLE_CHOICE_SETTINGS | BIDAF_SETTINGS),
        ("bidaf", MULTIPLE_CHOICE_SETTINGS),
    ],
)
def test_flagfile_has_every_applicable_setting_and_recreates_trial(
    flags, reader_flags, trial_jobs, model, inapplicable_names
):
    flags_by_model = reader_flags | {
        "shared_prefix": flags,
        "bi_encoder": flags | {"layout": "apart"},
        "baseline": flags | {"task_name": "baseline"},
    }
    unset_flags = dict.fromkeys(["learning_rate", "num_train_epochs", "dropout", "max_length", "cs_len"])
    result = headhunter_tf.tune(**flags_by_model[model] | unset_flags, **SINGLE_TRIAL, search=["warmup=0..1"])
    settings, _ = parse_flags(TrainSettings, [f"--flagfile={result.flagfile}"])
    expected_names = set(TrainSettings.get_names()) - inapplicable_names
    assert expected_names - OPTIONAL_SETTINGS <= settings.explicit_names <= expected_names
    [trial_job], manifest = trial_jobs, create_job(settings.to_dict()).manifest
    assert (manifest.identity, manifest.model) == (trial_job.manifest.identity, trial_job.manifest.model)


@pytest.mark.slow
@pytest.mark.parametrize("tuner", ["random", "bayesian", "hyperband"])
def test_tuner_searches_default_space_and_returns_best_trial(flags, trial_jobs, tuner):
    result = headhunter_tf.tune(**flags, dropout=0.1, tuner=tuner, max_trials=14 if tuner == "hyperband" else 8)
    expected_names = {"learning_rate", "train_batch_size", "warmup", "interceptor_heads"}  # The others are explicit.
    assert all(trial.values.keys() == expected_names for trial in result.trials)
    assert result.best["warmup"] == max(job.optimizer.warmup for job in trial_jobs)
    budgets = {round(job.optimizer.num_train_epochs * 9) for job in trial_jobs}
    assert budgets == ({1, 3, 9} if tuner == "hyperband" else {9})


def test_default_space_omits_inapplicable_settings(flags, trial_jobs):
    [trial] = headhunter_tf.tune(**flags, **SINGLE_TRIAL, task_name="baseline").trials
    assert trial.values.keys() == {"learning_rate", "train_batch_size", "warmup", "dropout"}


def test_search_over_inapplicable_setting_is_rejected(flags, reader_flags):
    with pytest.raises(HeadhunterError, match="cannot vary interceptor_heads, which has no effect with --task_name=b"):
        headhunter_tf.tune(**flags, task_name="baseline", search=["interceptor_heads=1,2"])
    with pytest.raises(HeadhunterError, match="cannot vary cs_len, which is for multiple choice"):
        headhunter_tf.tune(**reader_flags["bidaf"], search=["cs_len=1,2"])


def test_resumed_search_keeps_stored_defaults_and_search_space(flags, trial_jobs, monkeypatch):
    flags |= {"cs_len": None, "tuner": "random"}
    headhunter_tf.tune(**flags, max_trials=1)
    monkeypatch.setattr(inputs, "DEFAULT_FACT_COUNT", 9)
    monkeypatch.setattr("headhunter_tf.modeling.pretrained.PretrainedCheckpoint.is_sentence_encoder", True)
    monkeypatch.setattr(inputs.MultipleChoiceInputs, "get_default_search_space", lambda _: {"seed": "1,2"})
    first, second = headhunter_tf.tune(**flags, max_trials=2).trials
    assert first.values.keys() == second.values.keys()
    assert [job.manifest.settings["layout"] for job in trial_jobs] == ["shared", "shared"]
    with pytest.raises(HeadhunterError, match="another search space"):
        headhunter_tf.tune(**flags, search=["seed=1,2"])


def test_interrupted_search_repeats_unfinished_trial(flags, trial_jobs, monkeypatch):
    flags |= {"search": ["warmup=0..1"], "tuner": "random", "max_trials": 4}
    run_fake_job = search.run_training_job

    def fail_third_job(job, devices):
        metrics = run_fake_job(job, devices)
        if len(trial_jobs) == 3:
            raise HeadhunterError("the disk is full")
        return metrics

    monkeypatch.setattr(search, "run_training_job", fail_third_job)
    with pytest.raises(HeadhunterError, match="disk is full"):
        headhunter_tf.tune(**flags)
    assert len(headhunter_tf.tune(**flags).trials) == 4
    assert [Path(job.run.path).name for job in trial_jobs] == ["0", "1", "2", "2", "3"]
    assert len(headhunter_tf.tune(**flags | {"max_trials": 5}).trials) == len(trial_jobs) - 1 == 5
    assert trial_jobs[2].manifest == trial_jobs[3].manifest
    with pytest.raises(HeadhunterError, match="search with another set of training questions"):
        headhunter_tf.tune(**flags | {"dev_file": None})
