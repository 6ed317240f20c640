import json

import pytest

import headhunter_tf
from headhunter_tf import HeadhunterError
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.run_directory import RunDirectory
from tests.reports.examples import MILK_ANSWER, create_passage_answer
from tests.support import ROOT

PASSAGE_ANSWER = create_passage_answer("Bees make honey.", "honey")


@pytest.mark.parametrize("answer", [MILK_ANSWER, PASSAGE_ANSWER], ids=["multiple_choice", "mixed"])
def test_write_report_accepts_iterator_over_answers(tmp_path, answer):
    headhunter_tf.write_report(iter([MILK_ANSWER, answer]), tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().lower().startswith("<!doctype html>")


def test_load_rejects_directory_without_manifest():
    with pytest.raises(HeadhunterError, match="not a run directory"):
        headhunter_tf.load(ROOT / "docs")


def test_load_rejects_unknown_task(tmp_path):
    RunDirectory(str(tmp_path)).write_manifest(JobManifest(task="summarization", identity={}))
    with pytest.raises(HeadhunterError, match=r"'summarization', is not known.*Upgrade"):
        headhunter_tf.load(tmp_path)


def test_load_rejects_newer_format(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99, "task": "multiple_choice", "identity": {}}))
    with pytest.raises(HeadhunterError, match=r"format version 99.*Upgrade"):
        headhunter_tf.load(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"learning_rat": 1}, "Did you mean learning_rate"), ({"cs_len": "3"}, "must be of type int")],
)
def test_train_rejects_invalid_keyword_argument(flags, message):
    with pytest.raises(HeadhunterError, match=message):
        headhunter_tf.train(**flags)
