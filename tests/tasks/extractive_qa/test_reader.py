"""End-to-end tests of both readers: training, the run directory, export and commands."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import headhunter_tf
from headhunter_tf import Headhunter, HeadhunterError, PassageQuestion, Reader, limits
from headhunter_tf.cli.main import main
from headhunter_tf.exporting import export as export_module
from headhunter_tf.exporting.session import SessionPredictor
from headhunter_tf.tasks.extractive_qa.signature import encode_inputs
from headhunter_tf.training.devices import Devices
from headhunter_tf.training.fit import run_training_job
from tests.inference.fake_server import FakeServer
from tests.support import create_job, create_train_flags
from tests.tasks.extractive_qa.tiny_reader import (
    QUESTIONS,
    create_overfitting_flags,
    create_reader_flags,
    write_passage_dataset,
)
from tests.tiny import assert_weights_close, read_latest_checkpoint

pytestmark = pytest.mark.slow

EXPECTED_TEXTS = [question.answers[0].text if question.answers else "" for question in QUESTIONS]
BIDAF_FLAGS = {"reader": "bidaf", "characters": "none"}


@pytest.fixture(scope="module")
def passage_directory(tmp_path_factory):
    return write_passage_dataset(tmp_path_factory.mktemp("passages"))


@pytest.fixture(scope="module")
def transformer_run(passage_directory, tmp_path_factory):
    """The directory of a run of the default reader that has memorized the training set."""
    flags = create_reader_flags(
        passage_directory, tmp_path_factory.mktemp("runs"), **create_overfitting_flags(passage_directory)
    )
    return headhunter_tf.train(**flags)["model"]


@pytest.fixture(scope="module")
def export_directory(transformer_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serving")
    assert main(["export", f"--model={transformer_run}", f"--export_dir={directory}"]) == 0
    return directory


def assert_answers_from_corpus(run_directory, directory):
    (directory / "farm.txt").write_text(f"{QUESTIONS[3].passage}\n")
    answer = Headhunter.load(run_directory, corpus=directory / "farm.txt", min_confidence=0).ask(QUESTIONS[3].text)
    assert (answer.source, answer.text in answer.evidence.sentence, answer.abstained) == ("farm.txt:1", True, False)


def test_transformer_run_answers_from_corpus(transformer_run, tmp_path):
    assert_answers_from_corpus(transformer_run, tmp_path)


@pytest.mark.parametrize(
    "variant",
    [
        {"word_features": False, "num_train_epochs": 10},
        {"characters": "concatenated", "subwords": "pooled", "trainable_words": True},
        {"subwords": "concatenated", "rnn": "gru"},
        {"characters": "pooled", "subwords": "pooled", "join": "mlp"},
    ],
    ids=lambda variant: ",".join(f"{name}={value}" for name, value in variant.items()),
)
def test_bidaf_variant_overfits_and_its_export_answers_correctly(passage_directory, tmp_path, monkeypatch, variant):
    if "join" not in variant:  # Verification in a new process takes seconds, so only one variant runs it.
        monkeypatch.setattr(export_module, "verify_export", lambda *_: None)
    metrics = headhunter_tf.train(
        **create_reader_flags(
            passage_directory, tmp_path, **BIDAF_FLAGS | create_overfitting_flags(passage_directory) | variant
        )
    )
    assert (metrics["exact"], metrics["NoAns_total"]) == (100, 2)
    assert_answers_from_corpus(metrics["model"], tmp_path)
    version = Reader.load(metrics["model"]).export(tmp_path / "serving")
    shutil.rmtree(metrics["model"])
    assert SessionPredictor(version)(encode_inputs(QUESTIONS))["answer"] == EXPECTED_TEXTS


def test_remote_answers_match_local_answers(transformer_run, export_directory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    local = list(headhunter_tf.load(transformer_run, precision="float32").predict(QUESTIONS))
    assert [answer.text for answer in local] == EXPECTED_TEXTS
    expected_spans = [question.answers[0] for question in QUESTIONS if question.answers]
    assert [answer.best for answer in local if answer.text] == expected_spans
    with FakeServer(str(export_directory)) as server:
        assert server.warmup_count == 2
        for address in (server.grpc_address, server.rest_address):
            remote = list(Reader.load(transformer_run, server=address).predict(QUESTIONS))
            for actual, expected in zip(remote, local, strict=True):
                assert (actual.best, actual.abstained) == (expected.best, expected.abstained)
                assert actual.confidence == pytest.approx(expected.confidence, abs=1e-4)


def test_export_rejects_invalid_rows_individually_and_accepts_longest_passage(export_directory):
    session, valid_question = SessionPredictor(str(export_directory / "1")), QUESTIONS[-1]
    rows = [
        (" ", "Text.", "the question is empty"),
        ("Why?", "", "the passage is empty"),
        ("Why?", b"\xff", "the text is not valid UTF-8"),
        ("Why?", "a" * (limits.MAX_PASSAGE_CHARS + 1), "the passage is over 100000 characters"),
        ("Why?", "\u200b\x00", "ok"),
        (valid_question.text, valid_question.passage, "ok"),
        ("why " * 5000, "é" * limits.MAX_PASSAGE_CHARS, "ok"),
    ]
    questions, texts, statuses = zip(*rows, strict=True)
    outputs = session({"question": questions, "passage": np.array(texts, object)})
    assert outputs["status"] == list(statuses)
    assert outputs["answer"][:6] == [""] * 5 + [EXPECTED_TEXTS[-1]]
    assert (outputs["start"][-1], outputs["end"][-1]) == (0, limits.MAX_PASSAGE_CHARS)
    assert session({"question": [], "passage": []})["answer"] == []


def test_commands_write_and_score_squad_predictions(
    transformer_run, export_directory, passage_directory, tmp_path, run_cli
):
    with FakeServer(str(export_directory)) as server:  # This avoids tracing the model for each command.
        model_flags = [f"--model={transformer_run}", f"--server={server.grpc_address}"]
        input_flag = f"--input={passage_directory}/train.json"
        assert json.loads(run_cli("predict", *model_flags, input_flag)) == dict(
            zip([question.id for question in QUESTIONS], EXPECTED_TEXTS, strict=True)
        )
        for name in ("p.json", "p.jsonl", "p.csv"):
            run_cli("predict", *model_flags, input_flag, f"--output={tmp_path / name}")
        metrics = json.loads(run_cli("evaluate", *model_flags, input_flag, f"--report={tmp_path}/r.html"))
        assert json.loads(run_cli("evaluate", *model_flags, input_flag, "--min_confidence=0"))["NoAns_f1"] == 0
        assert json.loads(run_cli("evaluate", *model_flags, input_flag, "--min_confidence=1"))["HasAns_f1"] == 0
        ask_output = run_cli("ask", *model_flags, QUESTIONS[3].text, f"--context={QUESTIONS[3].passage}")
    assert metrics["f1"] == 100
    assert json.loads(run_cli("evaluate", input_flag, f"--predictions={tmp_path}/p.json")) == metrics
    assert [
        json.loads(line)["prediction"] for line in (tmp_path / "p.jsonl").read_text().splitlines()
    ] == EXPECTED_TEXTS
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["prediction"], row["f1"]) for row in rows] == [(text, "1.0000") for text in EXPECTED_TEXTS]
    assert (tmp_path / "r.html").exists()
    assert "Bees make [honey]. Sheep" in ask_output
    assert "Answer: honey (" in ask_output


def test_reader_run_is_rejected_for_multiple_choice(transformer_run, dataset_directory, capsys):
    with pytest.raises(HeadhunterError, match="--leave_one_out is for multiple choice"):
        Headhunter.load(transformer_run, leave_one_out=True)
    with pytest.raises(HeadhunterError, match="the passage is empty"):
        Reader.load(transformer_run).evaluate([PassageQuestion("Why?", "")])
    with pytest.raises(HeadhunterError, match=r"another task \(extractive_qa, now multiple_choice\)"):
        headhunter_tf.train(**create_train_flags(dataset_directory, transformer_run.rpartition("/")[0], cs_len=0))
    assert main(["ask", f"--model={transformer_run}", "Which?", "this", "that"]) == 1
    assert "answers only questions without options" in capsys.readouterr().err


def test_resumed_bidaf_matches_uninterrupted_run(passage_directory, tmp_path):
    def train_reader(name, **overrides):
        flags = {"dropout": 0.3, "num_train_epochs": 2, "train_batch_size": 4, "crop_length": 9}
        return headhunter_tf.train(
            **create_reader_flags(passage_directory, tmp_path / name, **BIDAF_FLAGS | flags | overrides)
        )

    assert not train_reader("resumed", stop_at_step=2)["finished"]
    with pytest.raises(HeadhunterError, match=r"another rnn \(lstm, now gru\)"):
        train_reader("resumed", rnn="gru")
    assert_weights_close(
        read_latest_checkpoint(train_reader("resumed")["model"]),
        read_latest_checkpoint(train_reader("uninterrupted")["model"]),
    )


@pytest.mark.parametrize("reader", [{"gradient_checkpointing": True}, BIDAF_FLAGS], ids=["transformer", "bidaf"])
def test_xla_with_static_shapes_matches_two_dynamic_replicas(passage_directory, tmp_path, reader):
    def train_reader(name, strategy, **overrides):
        # Adam scales even a gradient that is only rounding error up to a full step, unless epsilon is far above it.
        flags = create_reader_flags(passage_directory, tmp_path / name, adam_epsilon=1e-3, **reader | overrides)
        job = create_job(flags, strategy.num_replicas_in_sync)
        return run_training_job(job, Devices(strategy, "CPU"))["loss"], read_latest_checkpoint(job.run.path)

    # Without collectives, whose keys would clash with those of other tests' models in this process.
    mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], tf.distribute.ReductionToOneDevice())
    dynamic = train_reader("dynamic", mirrored, train_batch_size=3)
    static = train_reader("static", tf.distribute.get_strategy(), train_batch_size=6, xla=True)
    assert static[0] == pytest.approx(dynamic[0], abs=1e-4)
    assert_weights_close(static[1], dynamic[1], atol=1e-4)


def test_reader_metrics_have_f1_and_no_accuracy(transformer_run):
    stored = json.loads(Path(transformer_run, "metrics.json").read_text())
    for metrics in (stored, Reader.load(transformer_run).evaluate(QUESTIONS[:2])):
        assert metrics["f1"] == 100
        assert "accuracy" not in metrics
