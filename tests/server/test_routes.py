"""The routes and their input checks, with a fake model."""

import base64
import gzip
import io
import json
import re
import tempfile
import zipfile

import jsonschema
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from prometheus_client.parser import text_string_to_metric_families

from headhunter_tf.server import bodies, quiz_files
from headhunter_tf.server.bodies import MAX_BODY_BYTES
from tests.server.support import CHOICE_BODY, OPEN_BODY

QUIZ = b"question,A,B,answer\nWhich one?,hotels,fines,B\n"


def decode_report(page):
    return json.loads(gzip.decompress(base64.b64decode(re.search(r'application/gzip">(.*?)<', page)[1])))


def create_workbook():
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for line in QUIZ.decode().splitlines():
        workbook.active.append(line.split(","))
    workbook.save(stream)
    return stream.getvalue()


def create_parquet(text):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"question": [text], "A": ["hotels"], "B": ["fines"]}), stream)
    return stream.getvalue()


def test_batch_returns_both_kinds_in_order(client):
    answers = client.send_request("/v1/ask/batch", {"questions": [OPEN_BODY, CHOICE_BODY, OPEN_BODY]}).json["answers"]
    expected = [("row-1", "Ada Quill"), ("row-2", 1), ("row-3", "Ada Quill")]
    assert [(answer["id"], answer["prediction"]) for answer in answers] == expected
    assert client.ask(OPEN_BODY).json == answers[0]


@pytest.mark.parametrize("fields", [{"options": None, "context": None}, {"options": [], "context": ""}])
def test_null_and_empty_fields_equal_omitted_ones(client, fields):
    assert client.ask(OPEN_BODY | fields).json == client.ask(OPEN_BODY).json


def test_body_may_have_byte_order_mark(client):
    assert client.ask(json.dumps(CHOICE_BODY).encode("utf-8-sig")).json["prediction"] == 1


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({}, 422, "missing required field `question`"),
        ({"question": 7}, 422, "`$.question`"),
        ({"question": " "}, 422, "the question is empty"),
        ({"question": "x" * 100_001}, 422, "`$.question`"),
        (OPEN_BODY | {"options": "a"}, 422, "`$.options`"),
        (OPEN_BODY | {"options": ["a"]}, 422, "at least 2 options"),
        (OPEN_BODY | {"options": ["a", 1]}, 422, "`$.options[1]`"),
        (OPEN_BODY | {"options": ["a", " "]}, 422, "option 2 is empty"),
        (OPEN_BODY | {"options": ["a"] * 65}, 422, "`$.options`"),
        (OPEN_BODY | {"context": ["a"]}, 422, "`$.context`"),
        (OPEN_BODY | {"model": "other"}, 422, "unknown field `model`"),
        (OPEN_BODY | {"corpus": "other"}, 422, "unknown field `corpus`"),
        (b"[" * 100_000, 422, "Expected `object`"),
        (b"", 400, "not JSON"),
        (b'{"question": "\xff"}', 400, "UTF-8"),
        (b'{"question": "\\ud800 x"}', 400, "not JSON"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_invalid_body_gets_error_that_names_the_field(client, body, status, message):
    response = client.ask(body)
    assert response.status == status
    assert message in response.json["error"]


def test_open_question_needs_corpus_or_context(start_fake_server):
    client = start_fake_server(corpus=(), retrieval=None)
    assert "there is no corpus" in client.ask(OPEN_BODY).json["error"]
    assert client.ask(OPEN_BODY | {"context": "Ada did."}).status == 200


@pytest.mark.parametrize(
    ("questions", "status", "message"),
    [
        ([], 422, "`$.questions`"),
        ([CHOICE_BODY, {"question": ""}], 422, "`$.questions[1]`"),
        ([CHOICE_BODY] * 129, 413, "the limit is 128"),
    ],
)
def test_invalid_batch_is_rejected_before_the_model(client, questions, status, message):
    client.model.batches.clear()
    response = client.send_request("/v1/ask/batch", {"questions": questions})
    assert (response.status, client.model.batches) == (status, [])
    assert message in response.json["error"]


@pytest.mark.parametrize("path", ["/v1/ask", "/v1/ask/batch", "/v1/report"])
def test_declared_size_over_limit_is_rejected_before_the_body(client, path):
    assert client.send_request(path, b"", **{"Content-Length": str(MAX_BODY_BYTES + 1)}).status == 413


def test_chunked_body_has_the_same_limit(client):
    body = json.dumps(CHOICE_BODY).encode().ljust(MAX_BODY_BYTES)
    assert [client.ask(iter(chunks)).status for chunks in ([body], [body, b" "])] == [200, 413]


def test_incomplete_body_times_out(client, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_TIMEOUT_SECONDS", 0.01)
    assert client.ask(b"{", **{"Content-Length": "2"}).status == 408


def test_unknown_route_and_method_get_json_errors(client):
    assert "/docs" in client.send_request("/missing").json["error"]
    response = client.send_request("/v1/ask")
    assert (response.status, response.headers["allow"]) == (405, "POST")
    assert client.send_request("/healthz", method="HEAD")[:2] == (200, "")


@pytest.mark.parametrize(
    ("query", "content"),
    [
        ("format=CSV", QUIZ),
        ("format=csv.gz", gzip.compress(QUIZ, mtime=0)),
        ("format=xlsx", create_workbook()),
        ("format=parquet", create_parquet("Which one?")),
        ("format=gift", b"Which one? {~hotels =fines}"),
        ("", b"Which one?\nA. hotels\nB. fines\nANSWER: B\n"),
        ("format=csv&column=question=Frage", QUIZ.replace(b"question", b"Frage")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_report_reads_question_formats_and_names_no_directory(client, query, content):
    report = decode_report(client.send_request(f"/v1/report?{query}", content).text)
    assert [question["text"] for question in report["questions"]] == ["Which one?"]
    assert (report["models"], report["corpora"]) == (["t5"], ["docs"])


def test_report_may_exceed_the_queue_limit(start_fake_server):
    content = QUIZ + b"Who founded it?,,,Ada Quill\n" * 20
    assert (
        len(decode_report(start_fake_server(max_queue=1).send_request("/v1/report", content).text)["questions"]) == 21
    )


@pytest.mark.parametrize(
    ("file_format", "content", "status", "message"),
    [
        ("csv", QUIZ + b"And now?,this,that,neither\n", 422, "line 3: "),
        ("csv", b"", 422, "no "),
        ("xlsx", QUIZ, 422, "cannot be read"),
        ("parquet", QUIZ, 422, "cannot be read"),
        ("csv.gz", QUIZ, 422, "cannot be read"),
        ("../quiz.csv", QUIZ, 422, "`format`"),
        ("csv", QUIZ + b"And now?,this,that,A\n" * 2000, 413, "more than 2,000 questions"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_quiz_gets_error_without_local_path(client, file_format, content, status, message):
    response = client.send_request(f"/v1/report?format={file_format}", content)
    assert response.status == status
    assert message in response.json["error"]
    assert tempfile.gettempdir() not in response.text


def test_quiz_has_limit_after_decompression(client, monkeypatch):
    monkeypatch.setattr(quiz_files, "MAX_UNCOMPRESSED_BYTES", 50_000)
    text, stream = "x" * 60_000, io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", text)
    files = {"csv.gz": gzip.compress(text.encode()), "xlsx": stream.getvalue(), "parquet": create_parquet(text)}
    for file_format, content in files.items():
        assert len(content) < 50_000
        assert client.send_request(f"/v1/report?format={file_format}", content).status == 413


def test_openapi_document_describes_requests_and_responses(client):
    document = client.send_request("/openapi.json").json
    expected_paths = ["/v1/ask", "/v1/ask/batch", "/v1/report", "/metrics", "/healthz", "/readyz", "/livez"]
    assert list(document["paths"]) == expected_paths

    def is_valid(value, description):
        schema = description["content"]["application/json"]["schema"] | {"components": document["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    requests = [("/v1/ask", CHOICE_BODY), ("/v1/ask", {"text": ""}), ("/v1/ask/batch", {"questions": [OPEN_BODY]})]
    for path, body in requests:
        operation, response = document["paths"][path]["post"], client.send_request(path, body)
        assert is_valid(body, operation["requestBody"]) == (response.status == 200)
        assert is_valid(response.json, operation["responses"]["200"]) == (response.status == 200)
        assert is_valid(response.json, operation["responses"]["default"]) == (response.status != 200)


def test_metrics_count_requests_and_answers_with_bounded_labels(client):
    for body in (CHOICE_BODY, {"question": "Who sings?"}, {}):
        client.ask(body)
    client.send_request("/any/path")
    values = {
        (sample.name.removeprefix("headhunter_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.send_request("/metrics").text)
        for sample in family.samples
    }
    expected = {
        ("requests_total", "/v1/ask", "200"): 2,
        ("requests_total", "/v1/ask", "422"): 1,
        ("requests_total", "other", "404"): 1,
        ("request_seconds_count", "/v1/ask"): 3,
        ("answers_total", "multiple_choice", "true", "false"): 1,
        ("answers_total", "open", "false", "false"): 1,
        ("batch_size_sum",): 2,
        ("queue_length", "open"): 0,
    }
    assert {key: values[key] for key in expected} == expected
