import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from headhunter_tf import Headhunter, HeadhunterError
from headhunter_tf.exporting import export as export_module
from headhunter_tf.exporting.session import SessionPredictor
from headhunter_tf.tasks.multiple_choice.signature import encode_inputs
from tests.inference.fake_server import FakeServer
from tests.support import BEES, MILK, ROOT, create_question
from tests.tiny import TinyModel

pytestmark = pytest.mark.slow

NON_ASCII_QUESTION = create_question("Café STRAßE 你好 😀?", naïve=["Ünïcode [SEP] </s>"], plain=[])


@pytest.mark.parametrize(
    ("family", "flags"),
    [("bert", {"task_name": "baseline"}), ("roberta", {}), ("albert", {"task_name": "rerank_csqa"})],
)
def test_export_matches_model_in_new_process_without_run_directory(tmp_path, monkeypatch, family, flags):
    monkeypatch.setattr(export_module, "verify_export", lambda *_: None)  # This test is a stricter verification.
    tiny_model, questions = TinyModel(family, **flags), [MILK, NON_ASCII_QUESTION, BEES]
    version_directory = Headhunter.load(tiny_model.save_run(tmp_path / "run").path).export(tmp_path / "serving")
    shutil.rmtree(tmp_path / "run")
    process = subprocess.run(
        [sys.executable, "-m", "headhunter_tf.exporting.session", version_directory],
        input=json.dumps(encode_inputs(questions)),
        env=os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    outputs = json.loads(process.stdout)
    assert outputs["unsupported_ops"] == []
    np.testing.assert_allclose(outputs["probabilities"], tiny_model.compute_probabilities(*questions), atol=1e-4)


@pytest.fixture(scope="module")
def version_directory(trained_run, tmp_path_factory):
    export_directory = tmp_path_factory.mktemp("serving")
    (export_directory / "9").mkdir()
    (export_directory / "notes").mkdir()
    return Path(Headhunter.load(trained_run).export(export_directory))


def test_export_gets_next_version_number_and_format_version(version_directory):
    assert sorted(entry.name for entry in version_directory.parent.iterdir()) == ["10", "9", "notes"]
    assert json.loads((version_directory / "assets.extra/headhunter.json").read_text())["format"] == 1


def test_signature_accepts_example_request(version_directory):
    rows = json.loads((ROOT / "export/request.json").read_text())["instances"]
    outputs = SessionPredictor(str(version_directory))({name: [row[name] for row in rows] for name in rows[0]})
    assert outputs["status"] == ["ok"]
    assert len(outputs["probabilities"][0]) == 3
    assert sum(outputs["probabilities"][0]) == pytest.approx(1)


def test_remote_answers_match_local_answers(version_directory, trained_run, dataset_directory):
    def predict_dev_set(**flags):
        return list(Headhunter.load(trained_run, precision="float32", **flags).predict(dataset_directory / "dev.csv"))

    local_answers = predict_dev_set()
    with FakeServer(str(version_directory.parent)) as server:
        assert server.warmup_count == 2
        for address in (server.grpc_address, server.rest_address):
            for actual, expected in zip(predict_dev_set(server=address), local_answers, strict=True):
                assert (actual.question, actual.prediction) == (expected.question, expected.prediction)
                assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
                assert sum(actual.weights, ()) == pytest.approx(sum(expected.weights, ()), abs=1e-4)


def test_export_that_fails_verification_is_not_published(tmp_path, monkeypatch):
    verify_export = export_module.verify_export

    def verify_modified_model(directory, module, tolerance):
        kernel = module.model.scorer.head.kernel
        kernel.assign(-kernel)
        verify_export(directory, module, tolerance)

    monkeypatch.setattr(export_module, "verify_export", verify_modified_model)
    with pytest.raises(HeadhunterError, match="differ from the trained model's"):
        Headhunter.load(TinyModel().save_run(tmp_path / "run").path).export(tmp_path / "serving", precision="bfloat16")
    assert not (tmp_path / "serving").exists()
