import dataclasses
import hashlib
import http.server
import io
import threading
import zipfile
from pathlib import Path

import pytest

from headhunter_tf.config.training import TrainSettings
from headhunter_tf.data import downloads
from headhunter_tf.data.downloads import DATASETS, fetch_file
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.tasks.extractive_qa.inputs import ExtractiveQaInputs

UNZIPPED_FILE = "dev_rand_split.jsonl"


class FakePublisherHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Redirects every source to a local_source HTTP server, so that no test reaches the network."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        for name, source in downloads.SOURCES.items():
            if source.member:
                zip_file.writestr(source.member, name)
    server = http.server.HTTPServer(("127.0.0.1", 0), FakePublisherHandler)
    server.files, server.requested_paths, server.missing_bytes = {"/plain": b"rows", "/zip": archive.getvalue()}, [], 0
    for name, source in list(downloads.SOURCES.items()):
        path = "/zip" if source.member else "/plain"
        url = f"http://127.0.0.1:{server.server_port}{path}"
        local_source = dataclasses.replace(source, url=url, sha256=hashlib.sha256(server.files[path]).hexdigest())
        monkeypatch.setitem(downloads.SOURCES, name, local_source)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_file_is_downloaded_once_with_progress_on_stderr(server, tmp_path, capsys):
    data_directory = str(tmp_path / "new")
    assert (
        fetch_file(UNZIPPED_FILE, data_directory)
        == fetch_file(UNZIPPED_FILE, data_directory)
        == f"{data_directory}/{UNZIPPED_FILE}"
    )
    assert Path(data_directory, UNZIPPED_FILE).read_bytes() == b"rows"
    assert server.requested_paths == ["/plain"]
    output = capsys.readouterr()
    assert output.out == ""
    assert "100%" in output.err


def test_archive_is_downloaded_once_and_keeps_existing_files(server, tmp_path):
    dataset = DATASETS["openbookqa"]
    (tmp_path / "openbookqa").mkdir()
    (tmp_path / dataset.dev).write_text("a subset")
    contents = [Path(fetch_file(name, str(tmp_path))).read_text() for name in dataclasses.astuple(dataset)]
    assert contents == [dataset.train, "a subset", dataset.test, dataset.corpus]
    assert server.requested_paths == ["/zip"]


def test_every_dataset_file_has_a_source():
    names = [name for dataset in DATASETS.values() for name in dataclasses.astuple(dataset)]
    names += [*downloads.SQUAD.values(), downloads.GLOVE]
    assert sorted(names) == sorted(downloads.SOURCES)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [({"files": {"/plain": b"other"}}, "SHA-256"), ({"files": {}}, "404"), ({"missing_bytes": 9}, "failed")],
)
def test_failed_download_leaves_no_file(server, tmp_path, overrides, cause):
    vars(server).update(overrides)
    with pytest.raises(HeadhunterError, match=cause):
        fetch_file(UNZIPPED_FILE, str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_offline_error_names_url_and_destination(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(HeadhunterError, match="offline") as exc_info:
        fetch_file(UNZIPPED_FILE, str(tmp_path))
    assert f"/plain manually, and save it as {tmp_path / UNZIPPED_FILE}" in str(exc_info.value)


def test_squad_task_downloads_default_files(server, tmp_path):
    settings = TrainSettings(task_name="squad", data_dir=str(tmp_path))
    assert ExtractiveQaInputs.get_dataset_file(settings, "train") == f"{tmp_path}/squad/train-v2.0.json"
    assert Path(ExtractiveQaInputs.get_dataset_file(settings, "dev")).read_bytes() == b"rows"
    with pytest.raises(HeadhunterError, match="no public test set"):
        ExtractiveQaInputs.get_dataset_file(settings, "test")


def test_archive_without_checksum_is_validated_as_zip(server, tmp_path, monkeypatch):
    source_without_checksum = dataclasses.replace(downloads.SOURCES[downloads.GLOVE], sha256=None)
    monkeypatch.setitem(downloads.SOURCES, downloads.GLOVE, source_without_checksum)
    assert Path(fetch_file(downloads.GLOVE, str(tmp_path / "valid"))).read_text() == downloads.GLOVE
    server.files["/zip"] = b"<html>Moved</html>"
    with pytest.raises(HeadhunterError, match="archive is invalid"):
        fetch_file(downloads.GLOVE, str(tmp_path / "corrupt"))
    assert not (tmp_path / "corrupt").exists()


def test_unknown_name_suggests_closest_match(tmp_path):
    with pytest.raises(HeadhunterError, match=f"Did you mean {UNZIPPED_FILE}"):
        fetch_file("dev_rand_split.json", str(tmp_path))
