"""Public datasets, downloaded once from their publishers."""

import hashlib
import posixpath
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO

from headhunter_tf.errors import HeadhunterError, suggest_name
from headhunter_tf.storage import paths


@dataclass(frozen=True)
class Dataset:
    """File names to pass to `fetch_file`."""

    train: str
    dev: str
    test: str
    corpus: str


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str | None  # None if unknown; a zip archive's CRCs still detect corruption
    member: str | None = None  # the file's name inside the download, if that is a zip archive


DATASETS = {
    "commonsenseqa": Dataset(
        "train_rand_split.jsonl", "dev_rand_split.jsonl", "test_rand_split_no_answers.jsonl", "omcs-sentences-free.txt"
    ),
    # In a subdirectory, so that a user's own train.jsonl is never mistaken for this one.
    "openbookqa": Dataset(
        "openbookqa/train.jsonl", "openbookqa/dev.jsonl", "openbookqa/test.jsonl", "openbookqa/openbook.txt"
    ),
}
SQUAD = {"train": "squad/train-v2.0.json", "dev": "squad/dev-v2.0.json"}
GLOVE = "glove.6B.100d.txt"

# Bundled with the package, in the `sample` directory.
SAMPLE = Dataset(train="train.csv", dev="dev.csv", test="dev.csv", corpus="facts.txt")
SQUAD_SAMPLE = {"train": "passages-train.json", "dev": "passages-dev.json"}

_SQUAD_CHECKSUMS = {
    "train-v2.0.json": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev-v2.0.json": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}
_COMMONSENSEQA_CHECKSUMS = {
    "train_rand_split.jsonl": "58ffa3c8472410e24b8c43f423d89c8a003d8284698a6ed7874355dedd09a2fb",
    "dev_rand_split.jsonl": "3210497fdaae614ac085d9eb873dd7f4d49b6f965a93adadc803e1229fd8a02a",
    "test_rand_split_no_answers.jsonl": "b426896d71a9cd064cf01cfaf6e920817c51701ef66028883ac1af2e73ad5f29",
}

SOURCES = {
    **{
        name: Source(f"https://s3.amazonaws.com/commensenseqa/{name}", checksum)  # sic: the bucket's name
        for name, checksum in _COMMONSENSEQA_CHECKSUMS.items()
    },
    "omcs-sentences-free.txt": Source(
        "https://s3.amazonaws.com/conceptnet/downloads/2018/omcs-sentences-free.txt",
        "ec6c2631d6c2be32cf4332b025aa35064172c26168e89657477ecadf612ec41d",
    ),
    **{
        f"openbookqa/{name}": Source(
            "https://ai2-public-datasets.s3.amazonaws.com/open-book-qa/OpenBookQA-V1-Sep2018.zip",
            "82368cf05df2e3b309c17d162e10b888b4d768fad6e171e0a041954c8553be46",
            member=f"OpenBookQA-V1-Sep2018/Data/Main/{name}",
        )
        for name in ("train.jsonl", "dev.jsonl", "test.jsonl", "openbook.txt")
    },
    **{
        f"squad/{name}": Source(f"https://rajpurkar.github.io/SQuAD-explorer/dataset/{name}", checksum)
        for name, checksum in _SQUAD_CHECKSUMS.items()
    },
    GLOVE: Source("https://nlp.stanford.edu/data/glove.6B.zip", None, member=GLOVE),
}

_TIMEOUT_SECONDS = (10, 60)  # connect timeout, read timeout


def fetch_file(name: str, data_dir: str) -> str:
    """Returns the path of the dataset file `name` in `data_dir`, downloading it atomically if it is missing.

    An existing file is not verified, so it may be a subset of the published one.
    """
    if name not in SOURCES:
        raise HeadhunterError(f"unknown dataset file {name!r}", hint=suggest_name(name, SOURCES))
    source, path = SOURCES[name], paths.join(data_dir, name)
    if paths.path_exists(path):
        return path
    extraction_step = f", extract {source.member}" if source.member else ""
    hint = f"Download {source.url} manually{extraction_step}, and save it as {path}."
    with tempfile.TemporaryFile() as download:
        _download_source(source, download, path, hint)
        try:
            if source.member:
                _extract_archive(download, source.url, data_dir)
            else:
                _save_stream(download, path)
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise HeadhunterError(f"the downloaded archive is invalid: {error}", file=path, hint=hint) from error
    return path


def _download_source(source: Source, output: IO[bytes], path: str, hint: str) -> None:
    """Writes `source` to `output`, verifies its checksum and rewinds it. `path` and `hint` are for error messages."""
    import requests
    from tqdm import tqdm

    digest = hashlib.sha256()
    try:
        with requests.get(source.url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            byte_count = int(response.headers.get("Content-Length", 0)) or None
            with tqdm(desc=posixpath.basename(source.url), total=byte_count, unit="B", unit_scale=True) as progress:
                for block in response.iter_content(1 << 18):
                    progress.update(output.write(block))
                    digest.update(block)
    except (requests.ConnectionError, requests.Timeout) as error:
        cause = "the file is missing, and its server is unreachable (is this machine offline?)"
        raise HeadhunterError(cause, file=path, hint=hint) from error
    except OSError as error:  # the base class of every requests exception; also raised by a full disk
        raise HeadhunterError(f"the download failed: {error}", file=path, hint=hint) from error
    if source.sha256 and digest.hexdigest() != source.sha256:
        cause = f"the download's SHA-256 is {digest.hexdigest()}, expected {source.sha256}"
        raise HeadhunterError(cause, file=path, hint=hint)
    output.seek(0)


def _extract_archive(download: IO[bytes], url: str, data_dir: str) -> None:
    """Saves every missing file whose source is `url`, so that the archive is downloaded only once."""
    with zipfile.ZipFile(download) as archive:
        for name, source in SOURCES.items():
            path = paths.join(data_dir, name)
            if source.url == url and source.member and not paths.path_exists(path):
                with archive.open(source.member) as member:
                    _save_stream(member, path)


def _save_stream(stream: IO[bytes], path: str) -> None:
    with paths.open_for_writing(path) as output:
        shutil.copyfileobj(stream, output)
