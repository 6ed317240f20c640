"""Batching, overload, failures and health, with a fake model."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.retrieval import corpus_watcher
from headhunter_tf.server.batching import MAX_BATCH_SIZE, BatchQueue
from tests.server.support import CHOICE_BODY
from tests.waiting import wait_until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as executor:
        yield executor


def submit_question(pool, client, text):
    return pool.submit(client.ask, CHOICE_BODY | {"question": text})


def block_model(pool, client):
    """Returns the future of a request that occupies the model until `is_unblocked` is set."""
    client.model.batches.clear()
    client.model.is_unblocked.clear()
    future = submit_question(pool, client, "first")
    wait_until(lambda: client.model.batches)
    return future


def test_concurrent_requests_share_a_batch_and_get_their_own_answers(client, pool):
    block_model(pool, client)
    texts = [f"question {number}" for number in range(7)]
    futures = [submit_question(pool, client, text) for text in texts]
    wait_until(lambda: client.get_queue_length() == 7)
    client.model.is_unblocked.set()
    assert [future.result().json["question"] for future in futures] == texts
    assert list(map(sorted, client.model.batches)) == [["first"], texts]


def test_failing_question_fails_only_its_request_and_is_not_logged(client, pool, caplog):
    block_model(pool, client)
    futures = [submit_question(pool, client, text) for text in ("before", "crash confidential", "after")]
    wait_until(lambda: client.get_queue_length() == 3)
    client.model.is_unblocked.set()
    assert [future.result().status for future in futures] == [200, 500, 200]
    assert futures[1].result().json == {"error": "the model failed on question row-1"}
    assert "failed with HeadhunterError" in caplog.text
    assert "confidential" not in caplog.text
    assert client.send_request("/readyz").status == 200


def test_full_queue_gets_429_and_recovers(start_fake_server, pool):
    client = start_fake_server(max_queue=2)
    futures = [block_model(pool, client), submit_question(pool, client, "second")]
    wait_until(lambda: client.get_queue_length() == 1)
    assert client.send_request("/v1/ask/batch", {"questions": [CHOICE_BODY] * 2}).status == 429
    assert client.send_request("/v1/ask/batch", {"questions": [CHOICE_BODY] * 3}).status == 413
    futures.append(submit_question(pool, client, "third"))
    wait_until(lambda: client.get_queue_length() == 2)
    response = client.ask()
    assert (response.status, response.headers["retry-after"]) == (429, "1")
    client.model.is_unblocked.set()
    assert [future.result().status for future in futures] == [200] * 3
    assert client.ask().status == 200


def test_second_concurrent_report_gets_429(client, pool):
    client.model.batches.clear()
    client.model.is_unblocked.clear()
    arguments = ("/v1/report", b"question,A,B\nWhich?,this,that\n")
    future = pool.submit(client.send_request, *arguments)
    wait_until(lambda: client.model.batches)
    assert client.send_request(*arguments).status == 429
    client.model.is_unblocked.set()
    assert future.result().status == client.send_request(*arguments).status == 200


def test_question_of_disconnected_client_is_not_answered(client, pool):
    block_model(pool, client)
    connection = client.open_connection()
    connection.request("POST", "/v1/ask", json.dumps(CHOICE_BODY | {"question": "abandoned"}))
    wait_until(lambda: client.get_queue_length() == 1)
    connection.close()
    wait_until(lambda: 'status="499"' in client.send_request("/metrics").text)
    client.model.is_unblocked.set()
    assert client.ask().status == 200
    assert client.model.batches == [["first"], [CHOICE_BODY["question"]]]


def test_only_liveness_succeeds_while_the_model_loads(start_fake_server):
    client = start_fake_server(should_load=False)
    assert [client.send_request(path).status for path in ("/livez", "/healthz", "/readyz")] == [200, 503, 503]
    assert (client.send_request("/healthz").json, client.ask().status) == ({"status": "loading"}, 503)
    client.service.load_model()
    assert [client.send_request(path).status for path in ("/livez", "/healthz", "/readyz")] == [200] * 3
    assert client.send_request("/healthz").json["models"] == {"multiple_choice": "ok", "open": "not loaded"}


def test_outage_gets_503_and_readiness_recovers_without_requests(client, caplog):
    client.model.error = HeadhunterError("no response", file="/private/index")
    response, health = client.ask(), client.send_request("/healthz")
    assert (response.status, client.send_request("/readyz").status) == (503, 503)
    assert (health.status, health.json["status"]) == (200, "degraded")
    assert "private" not in response.text + health.text
    client.model.error = None
    wait_until(lambda: client.send_request("/readyz").status == 200)
    assert caplog.text.count("/private/index: no response") == 1


def test_health_report_follows_the_corpus_and_names_no_local_path(client, tmp_path, monkeypatch):
    def wait_for_report(predicate):
        wait_until(lambda: predicate(client.send_request("/healthz").json["corpus"]))
        response = client.send_request("/healthz")
        assert (response.status, str(tmp_path) in response.text) == (200, False)
        return response.json

    (tmp_path / "docs/farm.md").write_text("Bees make honey.\n")
    assert wait_for_report(lambda corpus: corpus["file_count"] == 2)["status"] == "ok"
    (tmp_path / "docs/broken.docx").write_text("not a zip file")
    report = wait_for_report(lambda corpus: corpus["errors"])
    assert (report["status"], report["corpus"]["errors"][0]["file"]) == ("degraded", "broken.docx")
    monkeypatch.setattr(corpus_watcher, "read_tree_versions", Mock(side_effect=OSError(f"cannot read {tmp_path}")))
    wait_for_report(lambda corpus: corpus["errors"][0]["file"] is None)
    assert client.ask().status == client.send_request("/readyz").status == 200


@pytest.mark.parametrize("worker_count", [1, 4])
def test_queue_limits_batch_size_and_finishes_items_when_closed(worker_count):
    queue = BatchQueue(lambda items: [(item, len(items)) for item in items], worker_count)
    futures = queue.submit_items(range(100))
    queue.close()
    items, sizes = zip(*(future.result(0) for future in futures), strict=True)
    assert (items, max(sizes)) == (tuple(range(100)), MAX_BATCH_SIZE)
