"""`serve` against `predict`, with tiny checkpoints in place of the default models."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from headhunter_tf import Headhunter
from headhunter_tf.config.answering import DEFAULT_MODEL, DEFAULT_READER
from headhunter_tf.config.http_server import API_KEY_VARIABLE
from headhunter_tf.exporting import export as export_module
from headhunter_tf.inference.client.transport import MAX_ATTEMPTS
from tests.inference.fake_server import FakeServer
from tests.server.support import TIMEOUT_SECONDS, Client
from tests.support import CHECKPOINTS, ROOT, write_head_checkpoint
from tests.waiting import wait_until

pytestmark = pytest.mark.slow

CLUSTER_URL = os.environ.get("HEADHUNTER_TEST_ELASTICSEARCH", "")
BODIES = [
    {"question": "Where is milk kept?", "options": ["oven ", " fridge"]},
    {"question": "What do bees make?"},
    {"question": "What do sheep give?", "options": ["wool", "honey", "both A and B"], "context": "Sheep eat grass."},
    {"question": "Who sings?", "context": " Birds sing at dawn.\n"},
    {"question": "Confidential " * 900, "options": ["yes", "no"]},
    {"question": "Confidential " * 900},
]


@pytest.fixture(scope="module", autouse=True)
def working_directory(tmp_path_factory):
    # A directory with a default model's name takes precedence over the hub.
    directory = tmp_path_factory.mktemp("server")
    shutil.copytree(CHECKPOINTS / "t5", directory / DEFAULT_MODEL)
    write_head_checkpoint(directory / DEFAULT_READER, "roberta", "QuestionAnswering")
    (directory / "docs").mkdir()
    (directory / "docs/farm.md").write_text("# Farm\n\nBees make honey. Sheep give wool.\n")
    (directory / "docs/kitchen.md").write_text("# Kitchen\n\nMilk is kept in the fridge.\n")
    (directory / "questions.jsonl").write_text("\n".join(map(json.dumps, BODIES)))
    with contextlib.chdir(directory):
        yield directory


@pytest.fixture(scope="module")
def local_model(working_directory):
    return Headhunter.load(corpus="docs", precision="float32")


@pytest.fixture(scope="module")
def expected_records(local_model):
    records = predict_records(local_model)
    assert [record["truncated"] for record in records] == [False] * 4 + [True] * 2
    return records


@pytest.fixture(scope="module")
def tf_serving(local_model):
    """A fake TF Serving with both models of the default export."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export_module, "verify_export", lambda *_: None)
        local_model.export("serving")
    with FakeServer("serving") as server, FakeServer("serving/open", "headhunter-open") as reader_server:
        functions = {each.model_name: each._run_request for each in (server, reader_server)}
        server._run_request = lambda name, *arguments: functions[name](name, *arguments)
        yield server


@pytest.fixture
def start_process(tmp_path, monkeypatch):
    """A function that runs `headhunter serve` with TensorFlow unimportable, and returns (process, client, log)."""
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script = "import sys; sys.modules['tensorflow'] = None; import headhunter_tf.__main__"
    with contextlib.ExitStack() as stack:

        def start_command(*flags):
            log = tmp_path / "log.txt"
            command = [sys.executable, "-c", script, "serve", "--port=0", "--corpus=docs", *flags]
            process = stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(log.open("w"))))
            stack.callback(process.kill)
            wait_until(lambda: "Ready on" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            return process, Client(re.search(r"Ready on (\S+)", log.read_text())[1]), log

        yield start_command


def predict_records(model):
    return [json.loads(json.dumps(answer.to_json())) for answer in model.predict("questions.jsonl")]


def approximate_floats(value):
    if isinstance(value, dict):
        return {key: approximate_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximate_floats, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def assert_answers_match(client, bodies, expected_records):
    assert client.send_request("/v1/ask/batch", {"questions": bodies}).json["answers"] == approximate_floats(
        expected_records
    )
    with ThreadPoolExecutor(len(bodies)) as pool:
        records = [response.json for response in pool.map(client.ask, bodies)]
    assert records == approximate_floats([record | {"id": "row-1"} for record in expected_records])


def test_local_answers_equal_predict_and_questions_are_not_logged(start_server, expected_records, caplog):
    assert_answers_match(client := start_server(corpus="docs", precision="float32"), BODIES, expected_records)
    assert client.send_request("/healthz").json["models"] == {"multiple_choice": "ok", "open": "ok"}
    # A GIFT title becomes the id, which the API's truncation warning quotes.
    assert client.send_request("/v1/report?format=gift", b"::Confidential::" + b"Why " * 3000 + b"{T}").status == 200
    assert not re.search("Confidential|truncated|corpus matches", caplog.text)


def test_trained_run_answers_equal_predict(start_server, trained_run, run_cli, tmp_path):
    bodies = [BODIES[0], {"question": "Which one is red?", "options": ["bakit", "dogup"]}]
    (file := tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, bodies)))
    records = list(map(json.loads, run_cli("predict", f"--model={trained_run}", f"--input={file}").splitlines()))
    assert_answers_match(start_server(model=trained_run), bodies, records)


def test_gateway_answers_equal_predict_without_tensorflow(start_process, tf_serving, expected_records):
    _, client, log = start_process(f"--server={tf_serving.rest_address}")
    assert_answers_match(client, BODIES, expected_records)
    assert "Confidential" not in log.read_text()


@pytest.mark.skipif(not CLUSTER_URL, reason="HEADHUNTER_TEST_ELASTICSEARCH is not set")
def test_gateway_with_cluster_answers_equal_predict_with_embedded_index(start_process, tf_serving):
    _, client, _ = start_process(f"--server={tf_serving.grpc_address}", f"--elasticsearch={CLUSTER_URL}")
    model = Headhunter.load(corpus="docs", precision="float32", retrieval="bm25")  # The default on a cluster.
    assert_answers_match(client, BODIES, predict_records(model))


def test_gateway_waits_for_tf_serving(start_server, tf_serving, caplog):
    tf_serving.inject_error(StatusCode.NOT_FOUND, MAX_ATTEMPTS)
    assert start_server(corpus="docs", server=tf_serving.grpc_address).ask(BODIES[0]).status == 200
    assert "serves no model named 'headhunter'" in caplog.text


def test_sigterm_finishes_requests_in_flight(start_process, tf_serving):
    process, client, _ = start_process(f"--server={tf_serving.grpc_address}")
    body, connection = json.dumps(BODIES[0]).encode(), client.open_connection()
    connection.request("POST", "/v1/ask", body[:1], {"Content-Length": str(len(body))})
    assert client.ask(BODIES[0]).status == 200  # The server has now read the first connection's headers.

    def is_port_closed():
        with socket.socket() as probe:
            return probe.connect_ex((connection.host, connection.port)) != 0

    process.send_signal(signal.SIGTERM)
    wait_until(is_port_closed)
    connection.send(body[1:])
    assert json.load(connection.getresponse())["question"] == BODIES[0]["question"]
    assert process.wait(TIMEOUT_SECONDS) == 0
