"""Commands never replace their inputs, and their outputs use the input's option labels."""

import csv
import datetime
import io
import json
import os
import shutil
import threading
from pathlib import Path

import fsspec
import pytest

import headhunter_tf
from headhunter_tf.cli.main import main
from headhunter_tf.exporting import publishing
from headhunter_tf.storage import paths
from tests.support import CHECKPOINTS, ROOT

QUESTIONS_CSV = "id,question,A,B,C,D,answer\nq1,Which one is red?,,rose,,leaf,D\n"
PREDICT = "predict --model=runs/mine --input=dev.csv"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """The working and home directory, with a run, a corpus, questions and links to them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(ROOT / "tests/stored/release_0_1/run", "runs/mine")
    Path("docs").mkdir()
    for name in ("docs/facts.txt", "outside.txt"):
        Path(name).write_text("A rose is red.\nA leaf is green.\n")
    for name in ("dev.csv", "runs/mine/test_predictions.csv"):
        Path(name).write_text(QUESTIONS_CSV)
    Path("dev-labels.lst").write_text("0\n")
    Path("my.flags").write_text("--cs_len=0\n")
    os.symlink("dev.csv", "symbolic.csv")
    os.link("dev.csv", "hard.csv")
    os.symlink("docs", "docs_link")
    os.symlink("../outside.txt", "docs/linked.txt")


def read_workspace():
    # Importing Keras creates hidden directories in the home directory.
    entries = (path for path in Path().rglob("*") if not path.parts[0].startswith("."))
    return {path: path.is_file() and path.read_bytes() for path in entries}


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        *(
            (f"{PREDICT} --output={path}", "--output and --input are the same")
            for path in ("~/dev.csv", "docs/../dev.csv", "symbolic.csv", "hard.csv", "file://{directory}/dev.csv")
        ),
        ("predict --model=runs/mine --input=~/symbolic.csv --output=dev.csv", "--output and --input are the same"),
        ("predict --model=runs/mine --input=memory://a/q.csv --output=memory://a/./q.csv", "are the same"),
        (f"{PREDICT} --corpus=memory://docs/ --output=memory://docs/new.csv", "inside --corpus"),
        (f"{PREDICT} --output=new.html --report=~/new.html", "--output and --report are the same"),
        (f"{PREDICT} --corpus=docs --output=docs/facts.txt", "inside --corpus"),
        (f"{PREDICT} --corpus=docs --output=docs_link/new/answers.csv", "inside --corpus"),
        (f"{PREDICT} --corpus=docs --output=outside.txt", "inside --corpus"),
        (f"{PREDICT} --output=runs/mine/run.json", "inside --model"),
        (f"{PREDICT} --output=dev-labels.lst", "--input's label file are the same"),
        (f"{PREDICT} --flagfile=my.flags --output=~/my.flags", "--output and --flagfile are the same"),
        ("index --corpus=docs --cache_dir=docs_link/cache", "--cache_dir is inside --corpus"),
        ("retrieve --input=dev.csv --corpus=docs --cache_dir=~/docs", "--cache_dir is inside --corpus"),
        (f"{PREDICT} --output=docs", "is a directory"),
        ("evaluate --model=runs/mine --input=dev.csv --report=~/dev.csv", "--report and --input are the same"),
        ("augment --corpus=docs --output=~/docs/new.jsonl", "inside --corpus"),
        ("export --model=runs/mine --export_dir=~/runs/mine/checkpoints", "inside --model"),
        ("train --train_file=dev.csv --corpus=docs --output_dir=docs", "inside --corpus"),
        ("tune --train_file=dev.csv --corpus=docs --output_dir=~/docs_link", "inside --corpus"),
        ("train --train_file=dev.csv --origin_model=runs/mine --save_model_name=mine", "--origin_model are the same"),
        ("train --save_model_name=mine --test --test_file=runs/mine/test_predictions.csv", "--test_file are the same"),
    ],
)
def test_conflicting_output_is_rejected_before_any_write(tmp_path, capsys, command_line, message):
    expected_files = read_workspace()
    assert main([argument.format(directory=tmp_path) for argument in command_line.split()]) == 1
    assert message in capsys.readouterr().err
    assert read_workspace() == expected_files


@pytest.mark.parametrize(
    "call_api",
    [
        lambda: headhunter_tf.augment(corpus=Path("docs"), output=Path("~/docs/new.jsonl")),
        lambda: headhunter_tf.load(Path("runs/mine")).export(Path("~/runs/mine/checkpoints")),
        lambda: headhunter_tf.train(train_file=Path("dev.csv"), corpus=[Path("docs")], output_dir=Path("docs")),
        lambda: headhunter_tf.tune(train_file="dev.csv", corpus="docs", output_dir="docs_link"),
    ],
    ids=["augment", "export", "train", "tune"],
)
def test_python_api_rejects_output_inside_input(call_api):
    expected_files = read_workspace()
    with pytest.raises(headhunter_tf.HeadhunterError, match="is inside"):
        call_api()
    assert read_workspace() == expected_files


@pytest.mark.parametrize("cache_directory", ["docs/.cache", "docs_cache"])
def test_cache_directory_may_be_hidden_in_corpus_or_beside_it(cache_directory):
    assert main(["index", "--corpus=docs", f"--cache_dir={cache_directory}"]) == 0


@pytest.mark.slow
def test_write_report_rejects_inputs_of_its_answers():
    answers = list(headhunter_tf.load("runs/mine", corpus="docs").predict(Path("dev.csv")))
    expected_files = read_workspace()
    for path, flag in (("~/dev.csv", "--input"), ("docs/facts.txt", "--corpus"), ("runs/mine/run.json", "--model")):
        with pytest.raises(headhunter_tf.HeadhunterError, match=flag):
            headhunter_tf.write_report(answers, path)
    assert read_workspace() == expected_files


@pytest.mark.slow
def test_csv_on_standard_output_is_utf8_in_any_locale(monkeypatch):
    Path("quiz.csv").write_text("question,A,B\nIs a rosé red?,yes,no\n", "utf-8")
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["predict", "--model=runs/mine", "--input=quiz.csv", "--format=csv"]) == 0
    assert "Is a rosé red?".encode() in stream.buffer.getvalue()


@pytest.mark.slow
def test_csv_and_submission_use_option_labels_of_input(capsys):
    assert main(f"{PREDICT} --corpus=docs --output=docs.csv --report=/dev/null".split()) == 0
    (row,) = csv.DictReader(Path("docs.csv").read_text("utf-8-sig").splitlines())
    assert (row["answer"], row["prediction"]) == ("D", {"rose": "B", "leaf": "D"}[row["prediction_text"]])
    assert [cell[0] for cell in row["probabilities"].split()] == ["B", "D"]
    assert main(f"{PREDICT} --corpus=docs --format=submission".split()) == 0
    assert capsys.readouterr().out == f"q1,{row['prediction']}\n"


def test_evaluate_without_labels_lists_columns(capsys):
    Path("quiz.csv").write_text("question,A,B,Richtig\nWhich one is red?,rose,leaf,A\n")
    assert main(["evaluate", "--model=runs/mine", "--input=quiz.csv"]) == 1
    assert "the columns are 'question', 'A', 'B', 'Richtig'" in capsys.readouterr().err
    Path("squad.jsonl").write_text('{"question": "Which?", "context": "A rose."}')
    assert main(["evaluate", "--predictions=predictions.json", "--input=squad.jsonl"]) == 1
    assert "the columns are 'question', 'context'" in capsys.readouterr().err


@pytest.mark.slow
def test_column_flag_applies_to_every_command(capsys):
    rows = [f"Which one is red, {number}?;rose;leaf;1" for number in range(4)]
    Path("quiz.csv").write_text("\n".join(["Frage;A;B;Richtig", *rows]))
    column_flags = ["--column=question=Frage", "--column=answer_index=Richtig"]

    def run_command(command_line):
        assert main([*command_line.split(), *column_flags]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[0])

    assert run_command("retrieve --input=quiz.csv --corpus=docs")["answer"] == 1
    assert run_command("predict --input=quiz.csv --model=runs/mine")["answer"] == 1
    metrics = run_command("evaluate --input=quiz.csv --model=runs/mine")
    assert run_command("train --dev --dev_file=quiz.csv --save_model_name=mine --dev_cs_len=0")["count"] == 4
    model, columns = headhunter_tf.load("runs/mine"), {"question": "Frage", "answer_index": "Richtig"}
    assert model.evaluate("quiz.csv", columns=columns)["accuracy"] == metrics["accuracy"]
    assert model.evaluate(list(model.read_questions("quiz.csv", {"question": "Frage"})))["accuracy"] is None
    settings = {"origin_model": CHECKPOINTS / "bert", "cs_len": 0, "num_train_epochs": 1, "precision": "float32"}
    assert headhunter_tf.train(train_file="quiz.csv", columns=columns, **settings)["count"] == 1


@pytest.fixture
def saved_model():
    Path("staging/variables").mkdir(parents=True)
    for name in ("saved_model.pb", "variables/variables.index"):
        Path("staging", name).write_text(name)
    return Path("staging")


def test_export_removes_partial_directory_of_killed_export(saved_model):
    for name in ("1", f"2.{'0' * 32}.partial/variables", "notes.partial"):
        Path("serving", name).mkdir(parents=True)
    assert publishing.publish_version(saved_model, "~/serving") == "~/serving/2"
    assert sorted(os.listdir("serving")) == ["1", "2", "notes.partial"]


def test_export_keeps_partial_directory_of_live_export(saved_model, monkeypatch):
    second_export = threading.Thread(target=publishing.publish_version, args=(saved_model, "serving"))
    copy_file = paths.copy_file

    def copy_then_start_second_export(source, target):
        copy_file(source, target)
        if second_export.ident is None:
            second_export.start()
            second_export.join(timeout=0.3)

    monkeypatch.setattr(paths, "copy_file", copy_then_start_second_export)
    publishing.publish_version(saved_model, "serving")
    second_export.join()
    assert sorted(os.listdir("serving")) == ["1", "2"]
    assert all(Path("serving", version, "variables/variables.index").exists() for version in "12")


def test_remote_export_removes_only_inactive_partial_versions(saved_model, tmp_path):
    filesystem, base_path = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    for name, age_hours in {"1/saved_model.pb": 5, "2/notes.txt": 5, "3/variables/a": 5, "4/variables/a": 0}.items():
        filesystem.pipe(f"{base_path}/{name}", b"content")
        filesystem.store[f"/{tmp_path.name}/{name}"].modified -= datetime.timedelta(hours=age_hours)
    publishing.publish_version(saved_model, base_path)
    assert paths.list_directory(base_path) == ["1", "2", "4", "5"]
