"""Every server here listens on loopback. The policy of other addresses is tested without a socket."""

import pytest
from starlette.datastructures import Headers

from headhunter_tf.cli.main import main
from headhunter_tf.config.http_server import API_KEY_VARIABLE, HttpSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.security import AccessPolicy
from tests.server.support import CHOICE_BODY


def test_default_address_is_loopback(client):
    assert client.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "qa.example", "localhost.example"])
def test_other_address_needs_api_key(monkeypatch, host):
    monkeypatch.setenv(API_KEY_VARIABLE, " ")
    with pytest.raises(HeadhunterError, match=API_KEY_VARIABLE):
        AccessPolicy(HttpSettings(host=host))


@pytest.mark.parametrize("name", ["https://qa.example", "qa.example:8080", "*", ""])
def test_allowed_host_must_be_a_name(name):
    with pytest.raises(HeadhunterError, match="--allowed_host"):
        HttpSettings(allowed_host=[name])


def test_port_in_use_is_reported_in_one_line(client, capsys):
    assert main(["serve", f"--port={client.url.rpartition(':')[2]}"]) == 1
    assert "Choose another --port" in capsys.readouterr().err


def test_host_header_must_name_the_server(start_fake_server):
    client = start_fake_server(allowed_host="QA.example")
    for host in ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80", "qa.example:443"]:
        assert client.ask(Host=host).status == 200, host
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "a@localhost", "192.0.2.1", ""]:
        assert client.ask(Host=host).status == client.send_request("/", Host=host).status == 400, host


def test_server_on_other_address_accepts_ip_addresses_but_not_names(monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "key")
    policy = AccessPolicy(HttpSettings(host="0.0.0.0"))
    policy.check_source(Headers({"host": "192.0.2.1:8080"}))
    with pytest.raises(RequestError, match="--allowed_host"):
        policy.check_source(Headers({"host": "qa.example:8080"}))


def test_other_origins_are_rejected(start_fake_server):
    client = start_fake_server(allowed_host="qa.example")
    assert [client.ask(Origin=origin).status for origin in (client.url, "https://qa.example")] == [200, 200]
    for origin in ["https://other.example", "http://127.0.0.1:1", "null"]:
        for method in ("POST", "OPTIONS"):
            response = client.ask(Origin=origin, method=method)
            assert (response.status, response.headers["access-control-allow-origin"]) == (403, None)


def test_api_key_protects_all_but_pages_and_probes(start_fake_server, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "secret\n")
    client = start_fake_server()
    for header in ["", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret", "Bearer é"]:
        assert client.ask(Authorization=header).status == 401
    assert client.ask(Authorization="bearer secret").status == 200
    for path in ["/v1/ask", "/v1/ask/batch", "/v1/report", "/page/answer"]:
        assert client.send_request(path, CHOICE_BODY).status == 401
    assert client.send_request("/metrics").status == 401
    for path in ["/", "/docs", "/openapi.json", "/healthz", "/readyz", "/livez"]:
        response = client.send_request(path)
        assert (response.status, "secret" in response.text) == (200, False)
    assert client.send_request("/healthz").json == {"status": "ok"}
    assert "models" in client.send_request("/healthz", Authorization="Bearer secret").json
