import functools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis import prediction_log_pb2

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.inference.client import transport
from headhunter_tf.inference.client.remote import RemotePredictor
from tests.inference.fake_server import FakeServer

SINGLE_INPUT = {"question": ["Café?"], "options": ["a\nbbb"], "facts": ["x\tyy\nzzzz"]}
EXPECTED_OUTPUTS = {
    "probabilities": [[0.25, 0.75]],
    "fact_weights": [[[1.0, 2.0], [4.0, 0.0]]],
    "prediction": [1],
    "status": ["Café?"],
}


create_predictor = functools.partial(RemotePredictor, output_names=list(EXPECTED_OUTPUTS))


def score_by_length(question, options, facts):
    """Scores by length, and echoes the question so that tests can identify each row."""
    lengths = tf.cast(tf.strings.length(tf.strings.split(options, "\n").to_tensor()), tf.float32)
    facts = tf.strings.split(tf.strings.split(facts, "\n"), "\t").to_tensor()
    return {
        "probabilities": lengths / tf.reduce_sum(lengths, 1, keepdims=True),
        "fact_weights": tf.cast(tf.strings.length(facts), tf.float32),
        "prediction": tf.argmax(lengths, 1, output_type=tf.int32),
        "status": question,
    }


def save_model(function, directory):
    module = tf.Module()
    specs = [tf.TensorSpec([None], tf.string, name) for name in SINGLE_INPUT]
    module.serve = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(directory), signatures=module.serve)


def create_inputs(questions):
    return {**{name: column * len(questions) for name, column in SINGLE_INPUT.items()}, "question": questions}


def predict_in_subprocess(address, **environment):
    """Returns the outputs for SINGLE_INPUT, and whether TensorFlow was imported."""
    script = (
        "import json, sys; from headhunter_tf.inference.client.remote import RemotePredictor;"
        f"predictor = RemotePredictor({address!r}, output_names={list(EXPECTED_OUTPUTS)});"
        f"print(json.dumps([predictor({SINGLE_INPUT!a}), 'tensorflow' in sys.modules]))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment))


@pytest.fixture(autouse=True)
def disable_proxy_and_shorten_backoff(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transport, "INITIAL_BACKOFF_SECONDS", 0.05)  # Near 1 ms gRPC can hang: grpc/grpc#41036.


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    base = tmp_path_factory.mktemp("toy")
    save_model(score_by_length, base / "10")
    (base / "9").mkdir()
    (base / "10" / "assets.extra").mkdir()
    log = prediction_log_pb2.PredictionLog()
    for name, column in SINGLE_INPUT.items():
        log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(column))
    with tf.io.TFRecordWriter(str(base / "10" / "assets.extra" / "tf_serving_warmup_requests")) as records:
        records.write(log.SerializeToString())
    return base


@pytest.fixture
def server(export_directory):
    with FakeServer(export_directory) as server:
        yield server


@pytest.fixture(params=["grpc_address", "rest_address"])
def address(request, server):
    return getattr(server, request.param)


def test_fake_server_warms_up_highest_version_and_accepts_row_format(server):
    assert (server.version, server.warmup_count) == (10, 1)
    body = {"instances": [{name: column[0] for name, column in SINGLE_INPUT.items()}]}
    response = requests.post(f"{server.rest_address}/v1/models/headhunter:predict", json=body).json()
    assert response == {"predictions": [{name: column[0] for name, column in EXPECTED_OUTPUTS.items()}]}


@pytest.mark.slow
def test_client_returns_python_values_without_importing_tensorflow(address):
    assert predict_in_subprocess(address) == [EXPECTED_OUTPUTS, False]


def test_packed_tensors_are_decoded(export_directory):
    with FakeServer(export_directory, tensor_content=True) as server:
        outputs = create_predictor(server.grpc_address)(create_inputs(["Café?"] * 2))
    assert outputs == {name: column * 2 for name, column in EXPECTED_OUTPUTS.items()}


def test_requests_are_split_by_row_count_in_order(server, address):
    questions = [f"question {n}" for n in range(70)]
    outputs = create_predictor(address)(create_inputs(questions))
    assert (outputs["status"], outputs["prediction"]) == (questions, [1] * 70)
    assert server.request_sizes == [32, 32, 6]


def test_requests_are_split_by_byte_count(server, address):
    questions = ["é" * 600_000, *["é" * 200_000] * 3]
    assert create_predictor(address)(create_inputs(questions))["status"] == questions
    assert server.request_sizes == [1, 2, 1]


def test_empty_input_sends_no_request(server, address):
    assert create_predictor(address)(create_inputs([])) == {name: [] for name in EXPECTED_OUTPUTS}
    assert server.request_sizes == []


def test_predictor_is_thread_safe(address):
    predictor = create_predictor(address)
    questions = [[f"question {n}"] for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert [outputs["status"] for outputs in pool.map(predictor, map(create_inputs, questions))] == questions
    predictor.close()


def test_overloaded_server_is_retried(server, address):
    server.inject_error(StatusCode.UNAVAILABLE)
    server.inject_error(StatusCode.RESOURCE_EXHAUSTED)
    assert create_predictor(address)(SINGLE_INPUT) == EXPECTED_OUTPUTS


def test_large_request_is_retried(server, address):
    questions = ["x" * 800_000]
    server.inject_error(StatusCode.UNAVAILABLE)
    assert create_predictor(address)(create_inputs(questions))["status"] == questions


@pytest.mark.parametrize(
    ("code", "message", "attempts"),
    [
        (StatusCode.UNAVAILABLE, "unavailable after 5 attempts", 5),
        (StatusCode.INVALID_ARGUMENT, r"failed the request \(injected failure\)", 1),
        (StatusCode.INTERNAL, "failed the request", 1),
        (StatusCode.DEADLINE_EXCEEDED, "exceeded the timeout", 1),
    ],
)
def test_only_transient_errors_are_retried_up_to_max_attempts(server, address, code, message, attempts):
    server.inject_error(code, count=10)
    with pytest.raises(HeadhunterError, match=message):
        create_predictor(address)(SINGLE_INPUT)
    assert len(server.request_sizes) == attempts


def test_unresponsive_server_times_out_without_retry(server, address):
    server.block_next_request()
    with pytest.raises(HeadhunterError, match=r"exceeded the timeout of 0\.2 s"):
        create_predictor(address, timeout=0.2)(SINGLE_INPUT)
    assert len(server.request_sizes) <= 1


def test_unknown_model_name_is_reported(address):
    with pytest.raises(HeadhunterError, match="serves no model named 'other'"):
        create_predictor(address, model_name="other")(SINGLE_INPUT)


def test_missing_output_is_reported(tmp_path):
    save_model(lambda question, options, facts: {"echo": question, "size": tf.size(facts)}, tmp_path / "1")
    with FakeServer(tmp_path) as server:
        for address in (server.grpc_address, server.rest_address):
            with pytest.raises(HeadhunterError, match="has no probabilities"):
                create_predictor(address)(SINGLE_INPUT)


def test_wrong_protocol_error_lists_address_formats(server):
    for address in (f"http://{server.grpc_address}", server.rest_address.removeprefix("http://")):
        with pytest.raises(HeadhunterError, match=r"HOST:8500 for gRPC.*http://HOST:8501 for REST"):
            create_predictor(address)(SINGLE_INPUT)


def test_tls_to_plaintext_port_is_reported(server):
    for address in (f"grpcs://{server.grpc_address}", server.rest_address.replace("http", "https")):
        with pytest.raises(HeadhunterError, match="TLS handshake"):
            create_predictor(address)(SINGLE_INPUT)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to create a certificate")
@pytest.mark.slow
def test_grpc_tls_requires_trusted_certificate(export_directory, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with FakeServer(export_directory, tls=(key.read_bytes(), certificate.read_bytes())) as server:
        with pytest.raises(HeadhunterError, match="TLS handshake"):
            create_predictor(server.grpc_address)(SINGLE_INPUT)
        outputs, _ = predict_in_subprocess(server.grpc_address, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=str(certificate))
    assert outputs == EXPECTED_OUTPUTS


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_example_returns_probabilities(server):
    script = Path(__file__).parents[2] / "export" / "curl.sh"
    (row,) = json.loads(subprocess.check_output([script, server.rest_address]))["predictions"]
    assert row["probabilities"] == [4 / 16, 6 / 16, 6 / 16]
