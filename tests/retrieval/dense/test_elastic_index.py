"""k-NN against a fake server on loopback that implements each product's documented request format."""

import http.server
import json
import os
import threading
import uuid

import numpy as np
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.retrieval.bm25.cluster import Cluster
from headhunter_tf.retrieval.retriever import Query

REAL_URL = os.environ.get("HEADHUNTER_TEST_ELASTICSEARCH", "")
GUIDE = "# Site\n\n## Garage\n\nA car is parked here. Oil is sold too.\n\n## Clinic\n\nA doctor visits. Bring soap.\n"
QUERIES = [Query("automobile"), Query("physician soap")]


class FakeKnnHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        status, response = self.create_response([json.loads(line) for line in body.splitlines()])
        content = json.dumps(response).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_GET

    def create_response(self, lines):
        name, _, action = self.path[1:].partition("?")[0].partition("/")
        indexes, is_opensearch = self.server.indexes, self.server.product == "opensearch"
        if not name:
            return 200, {"version": {"distribution": "opensearch"} if is_opensearch else {}}
        if self.command == "PUT" and not action:
            if field := lines[0]["mappings"]["properties"].get("vector"):
                expected = ("knn_vector", True) if is_opensearch else ("dense_vector", None)
                assert (field["type"], lines[0]["settings"].get("knn")) == expected
                assert field["dimension" if is_opensearch else "dims"] == 256
            indexes[name] = {"mappings": lines[0]["mappings"], "documents": {}}
        if name not in indexes:
            return 404, {"error": {"type": "index_not_found_exception"}}
        mappings, documents = indexes[name].values()
        if action == "_mapping" and lines:
            mappings |= lines[0]
        elif action == "_bulk":
            documents |= {header["create"]["_id"]: each for header, each in zip(lines[::2], lines[1::2], strict=True)}
            return 200, {"items": [{"create": {"status": 201}}] * (len(lines) // 2)}
        elif action == "_mget":
            sources = {key: {field: documents[key][field] for field in ("text", "source")} for key in lines[0]["ids"]}
            return 200, {"docs": [{"_id": key, "found": True, "_source": each} for key, each in sources.items()]}
        elif action == "_msearch":
            return 200, {"responses": [self.search_vectors(documents, body, is_opensearch) for body in lines[1::2]]}
        return 200, {name: {"mappings": mappings}, "count": len(documents)}

    def search_vectors(self, documents, body, is_opensearch):
        vector = body["query"]["knn"]["vector"]["vector"] if is_opensearch else body["knn"]["query_vector"]
        nearest = sorted(documents.values(), key=lambda each: -np.dot(each["vector"], vector))[: body["size"]]
        hits = [{"fields": {field: [each[field]] for field in body["docvalue_fields"]}} for each in nearest]
        return {"_shards": {"total": 1, "successful": 1, "failed": 0}, "hits": {"hits": hits}}

    def log_message(self, *arguments):
        pass


@pytest.fixture(params=["elasticsearch", "opensearch"])
def url(request):
    with http.server.HTTPServer(("127.0.0.1", 0), FakeKnnHandler) as server:
        server.product, server.indexes = request.param, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_cluster_hits_match_local_hits(url, write_file, open_passages):
    corpus = write_file("guide.md", GUIDE)
    expected = open_passages(corpus, retrieval="dense").search(QUERIES, 5)
    assert [hits[0].id for hits in expected] == [0, 1]
    for _ in ("build", "open"):
        assert open_passages(corpus, retrieval="dense", elasticsearch=url).search(QUERIES, 5) == expected


def test_cluster_defaults_to_bm25(url, write_file, open_passages):
    assert open_passages(write_file("guide.md", GUIDE), elasticsearch=url).open_search().method == "bm25"


@pytest.mark.slow
@pytest.mark.skipif(not REAL_URL, reason="HEADHUNTER_TEST_ELASTICSEARCH is not set")
def test_real_cluster_matches_local_hits_or_reports_missing_plugin(write_file, open_passages, embedder):
    cluster, corpus = Cluster(REAL_URL, trusted=True), write_file("guide.md", f"{GUIDE}{uuid.uuid4().hex}\n")
    is_opensearch = cluster.send_request("GET", "/")["version"].get("distribution") == "opensearch"
    has_knn = not is_opensearch or "opensearch-knn" in str(cluster.send_request("GET", "/_nodes/plugins"))
    remote = open_passages(corpus, retrieval="dense", elasticsearch=REAL_URL)
    try:
        assert list(remote.snapshot.open_index().iter_facts()) == list(
            open_passages(corpus).snapshot.open_index().iter_facts()
        )
        if has_knn:
            assert remote.search(QUERIES, 5) == open_passages(corpus, retrieval="dense").search(QUERIES, 5)
            cluster.send_request("DELETE", f"/{remote.open_search().vector_location}")
        else:
            with pytest.raises(HeadhunterError, match="k-NN plugin"):
                remote.open_search()
            assert embedder.texts == [""]
    finally:
        cluster.send_request("DELETE", f"/{remote.location}")
