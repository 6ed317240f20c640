"""Questions of both kinds, with tiny checkpoints in place of the default models."""

import csv
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from headhunter_tf import Answer, Headhunter, HeadhunterError, PassageAnswer, PassageQuestion, Reader, Span
from headhunter_tf.cli.main import main
from headhunter_tf.config.answering import DEFAULT_MODEL, DEFAULT_READER
from headhunter_tf.data.passages import write_squad
from headhunter_tf.exporting import export as export_module
from headhunter_tf.tasks.multiple_choice.api import MultipleChoiceModel
from headhunter_tf.tasks.router import create_question
from tests.inference.fake_server import FakeServer
from tests.support import CHECKPOINTS, ROOT, write_head_checkpoint

OPEN_QUESTION, CHOICE_QUESTION = "What do bees make?", ("Where is milk kept?", ["oven", "fridge"])
MIXED_FILE = f"id,question,A,B,answer\na,{OPEN_QUESTION},,,honey\nb,Where is milk kept?,oven,fridge,B\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    # A directory with a default model's name takes precedence over the hub.
    shutil.copytree(CHECKPOINTS / "t5", tmp_path / DEFAULT_MODEL)
    write_head_checkpoint(tmp_path / DEFAULT_READER, "roberta", "QuestionAnswering")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/farm.md").write_text("# Farm\n\nBees make honey. Sheep give wool.\n")
    (tmp_path / "docs/kitchen.md").write_text("# Kitchen\n\nMilk is kept in the fridge.\n")
    (tmp_path / "mixed.csv").write_text(MIXED_FILE)
    monkeypatch.chdir(tmp_path)


def test_open_question_does_not_load_the_multiple_choice_model(tmp_path):
    (tmp_path / DEFAULT_MODEL / "model.safetensors").unlink()
    answer = Headhunter.load(corpus="docs", min_confidence=0).ask(OPEN_QUESTION)
    assert (answer.source, answer.provenance.model) == ("farm.md:3", DEFAULT_READER)
    assert answer.text in answer.evidence.sentence != ""


def test_each_model_loads_once_for_concurrent_questions(monkeypatch):
    loaded_tasks = []
    for model_class in (Reader, MultipleChoiceModel):

        def create_serving_module(self, *arguments, create=model_class.create_serving_module):
            loaded_tasks.append(self.task)
            return create(self, *arguments)

        monkeypatch.setattr(model_class, "create_serving_module", create_serving_module)
    model = Headhunter.load(corpus="docs")
    model.ask(*CHOICE_QUESTION)
    assert loaded_tasks == ["multiple_choice"]
    batch = [create_question(OPEN_QUESTION), create_question(*CHOICE_QUESTION)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda questions: list(model.predict(questions)), [batch, batch[::-1]])
    assert list(map(type, first)) == [PassageAnswer, Answer]
    assert first == second[::-1]
    assert loaded_tasks == ["multiple_choice", "extractive_qa"]


def test_commands_answer_a_mixed_file(run_cli, capsys):
    flags = ["--corpus=docs", "--input=mixed.csv", "--min_confidence=0"]
    metrics = json.loads(run_cli("evaluate", *flags, "--report=report.html"))
    assert (metrics["multiple_choice"]["count"], metrics["open"]["total"]) == (1, 1)
    rows = list(csv.DictReader(run_cli("predict", *flags, "--format=csv").splitlines()))
    assert [(row["id"], row["answer"], bool(row["f1"])) for row in rows] == [("a", "honey", True), ("b", "B", False)]
    assert main(["predict", *flags, "--format=submission"]) == 1
    assert "not both" in capsys.readouterr().err


def test_corpus_replaces_squad_paragraphs(run_cli):
    write_squad([PassageQuestion(OPEN_QUESTION, "Bees make wax.", (Span("wax", 10),), "a")], "squad.json")
    flags = ["predict", "--input=squad.json", f"--model={DEFAULT_READER}"]
    assert list(json.loads(run_cli(*flags))) == ["a"]
    record = json.loads(run_cli(*flags, "--corpus=docs"))
    assert (record["answers"], record["evidence"]["source"], record["truncated"]) == (["wax"], "farm.md:3", False)


def test_require_support_overrides_min_confidence(monkeypatch):
    monkeypatch.setattr("headhunter_tf.tasks.extractive_qa.corpus_reading.SUPPORT_THRESHOLD", 1.0)
    for require_support in (False, True):
        answer = Headhunter.load(corpus="docs", min_confidence=0, require_support=require_support).ask(OPEN_QUESTION)
        assert (answer.supported, answer.abstained) == (False, require_support)


def test_open_question_needs_a_corpus_or_a_passage():
    with pytest.raises(HeadhunterError, match=r"question a has no options.*--corpus"):
        list(Headhunter.load().read_questions("mixed.csv"))


def test_command_rejects_a_model_that_answers_no_question(capsys):
    shutil.copytree(DEFAULT_MODEL, "other")
    assert main(["ask", "--model=other", "--corpus=docs", OPEN_QUESTION]) == 1
    assert "--model=other answers only questions with options" in capsys.readouterr().err


@pytest.mark.slow
def test_default_export_serves_both_kinds_to_a_client_without_tensorflow(monkeypatch):
    monkeypatch.setattr(export_module, "verify_export", lambda *_: None)
    assert Headhunter.load().export("serving").endswith("serving/1")
    # A fake server has one model, and the embedding model is called on the first.
    for base_directory, name, retrieval, arguments in [
        ("serving", "headhunter", "hybrid", CHOICE_QUESTION),
        ("serving/open", "headhunter-open", "bm25", [OPEN_QUESTION]),
    ]:
        with FakeServer(base_directory, name) as server:
            script = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from headhunter_tf import Headhunter
model = Headhunter.load(corpus="docs", server={server.grpc_address!r}, retrieval={retrieval!r})
print(model.ask(*{arguments!r}).confidence)
assert "tensorflow" not in sys.modules
"""
            output = subprocess.check_output([sys.executable, "-c", script], text=True)
        local_model = Headhunter.load(corpus="docs", precision="float32", retrieval=retrieval)
        assert float(output) == pytest.approx(local_model.ask(*arguments).confidence, abs=1e-4)
