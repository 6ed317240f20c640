"""Errors that a real cluster does not produce on demand, tested against a fake server on loopback."""

import base64
import http.server
import json
import logging
import ssl
import threading

import pytest
import trustme

from headhunter_tf.config.cluster_url import API_KEY_VARIABLE, CA_FILE_VARIABLE, PASSWORD_VARIABLE
from headhunter_tf.data.question import Option, Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus_retriever import attach_facts

FACTS = ["milk is white", "ice is cold"]
SHARDS = {"total": 1, "successful": 1, "failed": 0}
OVERLOADED = {"status": 429, "error": {"type": "es_rejected_execution_exception", "reason": "queue is full"}}


class FakeClusterHandler(http.server.BaseHTTPRequestHandler):
    """Holds one index, and returns its first fact for every search.

    `server.injected_responses` and `server.injected_items` replace the next responses and batch items. An injected
    response of None drops the connection.
    """

    def do_GET(self):
        server = self.server
        server.authorizations.append(self.headers["authorization"])
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        lines = [json.loads(line) for line in body.splitlines()]
        response = server.injected_responses.pop(0) if server.injected_responses else self.create_response(lines)
        if response is None:
            return
        status, response_body = response
        content = json.dumps(response_body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_GET

    def create_response(self, lines):
        server = self.server
        name, _, action = self.path[1:].partition("/")
        if self.command == "PUT":
            server.mappings = lines[0].get("mappings", lines[0])
        elif server.mappings is None:
            return 404, {"error": {"type": "index_not_found_exception"}}
        elif action == "_bulk":
            pairs = zip(lines[::2], lines[1::2], strict=True)
            return 200, {
                "items": [{"create": self.create_document(header["create"]["_id"], fact)} for header, fact in pairs]
            }
        elif action == "_msearch":
            source = {key: server.facts["0"][key] for key in ("text", "source")}
            hit = {"_id": "0", "_score": 1.0, "_source": source}
            result = {"_shards": SHARDS, "hits": {"hits": [hit]}}
            items = [server.injected_items.pop(0) if server.injected_items else result for _ in lines[::2]]
            return 200, {"responses": [item for item in items if item]}
        return 200, {name: {"mappings": server.mappings}, "count": len(server.facts)}

    def create_document(self, document_id, fact):
        if self.server.injected_items:
            return self.server.injected_items.pop(0)
        status = 409 if document_id in self.server.facts else 201
        self.server.facts[document_id] = fact
        return {"status": status}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(request, tmp_path):
    server = http.server.HTTPServer(("127.0.0.1", 0), FakeClusterHandler)
    server.mappings, server.facts = None, {}
    server.injected_responses, server.injected_items, server.authorizations = [], [], []
    scheme = getattr(request, "param", "http")
    if scheme == "https":
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = f"{scheme}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def open_on_server(server, create_retriever):
    return lambda: create_retriever(FACTS, elasticsearch=server.url)


def test_overloaded_requests_and_items_are_retried(server, open_on_server, retrieve_texts):
    server.injected_responses, server.injected_items = [(429, OVERLOADED), (503, {})], [OVERLOADED]
    retriever = open_on_server()
    assert {document_id: fact["text"] for document_id, fact in server.facts.items()} == {
        "0": FACTS[0],
        "1": FACTS[1],
    }
    server.injected_items = [OVERLOADED, OVERLOADED]
    assert retrieve_texts(retriever, "milk") == FACTS[:1]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([OVERLOADED] * 4, "queue is full"),
        ([{"status": 500, "error": {"type": "broken", "reason": "disk"}}], "broken: disk"),
        ([{"timed_out": True, "_shards": SHARDS, "hits": {"hits": []}}], "timed out"),
        ([{"_shards": {"total": 1, "successful": 0, "failed": 1}, "hits": {"hits": []}}], "shard failed"),
        ([None], "does not contain every item"),
    ],
)
def test_partial_search_failure_raises(server, open_on_server, retrieve_texts, items, message):
    retriever = open_on_server()
    server.injected_items = list(items)
    with pytest.raises(HeadhunterError, match=message):
        retrieve_texts(retriever, "milk")


def test_dropped_connection_is_retried_twice(server, open_on_server):
    server.injected_responses = [None] * 2
    assert open_on_server().count == 2
    server.injected_responses = [None] * 4
    with pytest.raises(HeadhunterError, match="no response"):
        open_on_server()
    assert server.injected_responses == [None]


def test_persistent_overload_raises(server, open_on_server):
    server.injected_responses = [(429, OVERLOADED)] * 4
    with pytest.raises(HeadhunterError, match=r"429.*queue is full"):
        open_on_server()


def test_failed_document_raises_and_rerun_completes_index(server, open_on_server):
    server.injected_items = [{"status": 400, "error": {"type": "mapper_parsing_exception", "reason": "bad"}}]
    with pytest.raises(HeadhunterError, match=r"facts\.txt:1 was not indexed"):
        open_on_server()
    assert open_on_server().count == len(server.facts) == 2


def test_server_shutdown_during_retrieval_raises(server, open_on_server):
    questions = attach_facts([Question("", (Option("milk"),))] * 300, open_on_server(), 1, "wholeQA-Match")
    assert next(questions).options[0].facts
    server.shutdown()
    server.server_close()
    with pytest.raises(HeadhunterError, match="no response"):
        list(questions)


@pytest.mark.parametrize("server", ["https"], indirect=True)
def test_tls_certificate_is_verified(open_on_server, monkeypatch, tmp_path):
    with pytest.raises(HeadhunterError, match=f"TLS failed.*{CA_FILE_VARIABLE}"):
        open_on_server()
    monkeypatch.setenv(CA_FILE_VARIABLE, str(tmp_path / "ca.pem"))
    assert open_on_server().count == 2


@pytest.mark.parametrize(
    ("variable", "header"),
    [
        (API_KEY_VARIABLE, "ApiKey s3cret"),
        (PASSWORD_VARIABLE, f"Basic {base64.b64encode(b'elastic:s3cret').decode()}"),
    ],
)
def test_credentials_are_sent_but_not_logged_or_saved(
    server, open_on_server, monkeypatch, caplog, tmp_path, run_directory, variable, header
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(variable, "s3cret")
    open_on_server().save(run_directory)
    assert set(server.authorizations) == {header}
    server.injected_responses = [(401, {"error": {"type": "security_exception", "reason": f"bad {header}"}})]
    with pytest.raises(HeadhunterError, match="access was denied") as raised:
        open_on_server()
    [manifest] = (tmp_path / "run").iterdir()
    assert header.split()[1] not in caplog.text + str(raised.value) + manifest.read_text()


@pytest.mark.parametrize("url_template", ["http://me:s3cret@{}", "http://{}?key=s3cret", "me:s3cret@{}", "s3cret//{}"])
def test_url_with_credentials_is_rejected_without_quoting_it(server, create_retriever, url_template):
    with pytest.raises(HeadhunterError) as raised:
        create_retriever(FACTS, elasticsearch=url_template.format(server.url.removeprefix("http://")))
    assert "s3cret" not in str(raised.value)
    assert not server.authorizations


def test_stored_url_gets_credentials_only_when_passed_explicitly(
    server, open_on_server, retrieve_texts, monkeypatch, load_saved, run_directory
):
    open_on_server().save(run_directory)
    monkeypatch.setenv(API_KEY_VARIABLE, "s3cret")
    assert retrieve_texts(load_saved(run_directory), "milk") == FACTS[:1]
    server.injected_responses = [(401, {})]
    with pytest.raises(HeadhunterError, match=f"--elasticsearch={server.url}"):
        retrieve_texts(load_saved(run_directory), "milk")
    assert set(server.authorizations) == {None}
    retrieve_texts(load_saved(run_directory, elasticsearch=server.url), "milk")
    assert server.authorizations[-1] == "ApiKey s3cret"
