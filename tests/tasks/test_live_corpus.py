"""`watch_corpus` with each kind of model."""

import shutil

import pytest

from headhunter_tf import Headhunter, Reader
from headhunter_tf.config.answering import DEFAULT_READER
from tests.support import CHECKPOINTS, ROOT, write_head_checkpoint
from tests.waiting import wait_until


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    # A directory with a default model's name takes precedence over the hub.
    write_head_checkpoint(tmp_path / DEFAULT_READER, "roberta", "QuestionAnswering")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/kitchen.md").write_text("# Kitchen\n\nMilk is kept in the fridge.\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pretrained", "run", "reader"])
def test_answers_follow_the_last_valid_corpus(tmp_path, kind):
    run = shutil.copytree(ROOT / "tests/stored/release_0_5/runs/shared", tmp_path / "run")
    model_name = run if kind == "run" else CHECKPOINTS / "t5"
    flags = {"corpus": "docs", "retrieval": "bm25", "min_confidence": 0}
    model = Reader.load(**flags) if kind == "reader" else Headhunter.load(model_name, **flags)
    with model.watch_corpus() as watcher:
        (tmp_path / "new.md").write_text("# Kitchen\n\nMilk is kept in the cellar.\n")
        shutil.move(tmp_path / "new.md", tmp_path / "docs/kitchen.md")
        wait_until(lambda: watcher.get_status().update_count)
        (tmp_path / "docs/broken.json").write_text('["milk')
        wait_until(lambda: watcher.get_status().state == "stale")
        assert "in the cellar" in model.ask("Where is milk kept?").question.passage
        if kind != "reader":
            assert "in the cellar" in str(model.ask("Where is milk kept?", ["kitchen", "milk"]).to_json())


def test_model_without_corpus_has_no_watcher():
    assert Reader.load().watch_corpus() is None
    assert Headhunter.load(CHECKPOINTS / "t5").watch_corpus() is None
