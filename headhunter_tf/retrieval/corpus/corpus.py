"""A corpus: its files, their checksums, and its deduplicated facts and passages."""

import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from absl import logging

from headhunter_tf import limits
from headhunter_tf.data.checks import validate_text
from headhunter_tf.data.question import Fact
from headhunter_tf.data.text import get_extension
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.analysis import normalize_text
from headhunter_tf.retrieval.corpus import fact_files, outline, passages, sizes
from headhunter_tf.retrieval.corpus.blocks import Block
from headhunter_tf.retrieval.corpus.documents import read_document
from headhunter_tf.retrieval.corpus.fact_files import FactLines
from headhunter_tf.retrieval.corpus.file_versions import read_file_version
from headhunter_tf.retrieval.corpus.parse_cache import ParseCache
from headhunter_tf.retrieval.corpus.sentence_facts import iter_sentence_facts
from headhunter_tf.storage import paths

READER_VERSION = 3  # increment whenever the same files would yield different facts or sources
MAX_CACHED_FACT_FILE_BYTES = 1 << 20
"""A larger file of one-line facts is streamed without the parse cache, which would only be a second copy of it."""

Unit = Literal["fact", "passage"]

_KIND_BY_EXTENSION = {
    **dict.fromkeys((".txt", ".text"), "text"),
    ".json": "json",
    ".jsonl": "json lines",
    **dict.fromkeys((".csv", ".tsv"), "table"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".html", ".htm"), "html"),
    ".pdf": "pdf",
    ".docx": "docx",
    ".pptx": "pptx",
    ".xlsx": "xlsx",
}
_ADDED_KINDS = ("pptx", "xlsx")
_SUGGESTED_FORMAT_BY_EXTENSION = {
    **dict.fromkeys((".xls", ".ods", ".parquet"), "CSV"),
    **dict.fromkeys((".ppt", ".odp"), "PPTX"),
    **dict.fromkeys((".doc", ".odt", ".rtf"), "DOCX"),
}
_LONG_FACT_HINT = "To split prose into sentences, save it as Markdown."


@dataclass(frozen=True)
class CorpusFile:
    path: str
    name: str  # prefix of each Fact.source: the base name, or the path relative to the corpus directory
    kind: str
    in_directory: bool = False

    def iter_entries(self) -> Iterator[Fact]:
        """Yields every fact, including empty and duplicate ones, so that a JSON list keeps its indices."""
        content = self._read_content()
        if isinstance(content, FactLines):
            return self._iter_line_facts(content)
        return iter_sentence_facts(self._iter_segments(content))

    def iter_passages(self) -> Iterator[Fact]:
        content = self._read_content()
        if not isinstance(content, FactLines):
            yield from passages.iter_passages(self._iter_segments(content))
            return
        for fact in self._iter_line_facts(content):
            if sizes.exceeds_budget(fact.text, passages.MAX_PASSAGE_TOKENS):
                yield from passages.split_text(fact.text, fact.source)
            else:
                yield fact

    def is_fact_file(self) -> bool:
        """Returns whether it has one fact per record, unlike a document."""
        return isinstance(self._read_content(), FactLines)

    def _read_content(self) -> FactLines | Iterator[Block]:
        if self.kind in ("json", "json lines"):
            return FactLines(fact_files.read_json_facts(self.path))
        if self.kind in ("text", "table"):
            return fact_files.read_text_file(self.path, is_table=self.kind == "table")
        return read_document(self.path, self.kind)

    def _iter_segments(self, blocks: Iterator[Block]) -> Iterator[outline.Segment]:
        return outline.iter_segments(blocks, self.name, outline.get_default_title(self.name))

    def _iter_line_facts(self, content: FactLines) -> Iterator[Fact]:
        for index, (line_number, text) in enumerate(content.lines):
            try:  # locate_errors would add the cost of a context manager to each of millions of facts
                validate_text("the fact", text, limits.MAX_FACT_CHARS, hint=_LONG_FACT_HINT)
            except HeadhunterError as error:
                error.file, error.line = self.path, line_number
                raise
            # A JSON list is often a single line, so its entries are identified by index.
            yield Fact(
                normalize_text(text), f"{self.name}[{index}]" if self.kind == "json" else f"{self.name}:{line_number}"
            )


class Corpus:
    """The files and directories in `names`, as they were when this object was created.

    `checksums` and `added_checksums` are (name, SHA-256) pairs that cover file contents, names and order, but not
    location. Stored runs are identified by `checksums`, so the formats that release 0.5 skipped are listed separately.

    Parsed files are cached in `cache_directory`, if it is local. `previous` supplies the checksums of unchanged files.
    """

    def __init__(self, names: Sequence[str], cache_directory: str = "", previous: "Corpus | None" = None) -> None:
        if not names:
            raise HeadhunterError("no corpus was specified", hint="Give --corpus.")
        self._file_groups = [(path, _list_files(path)) for path in names]
        self.files = [file for _, files in self._file_groups for file in files]
        # Versions are read before checksums, so that any later write changes the version.
        self._versions = {file.path: read_file_version(file.path) for file in self.files}
        self._sha256_by_path: dict[str, str] = {
            path: previous._sha256_by_path[path]
            if previous and previous._versions.get(path) == version
            else paths.compute_sha256(path)
            for path, version in self._versions.items()
        }
        self.checksums = [self._get_checksum(file) for file in self.files if file.kind not in _ADDED_KINDS]
        self.added_checksums = [self._get_checksum(file) for file in self.files if file.kind in _ADDED_KINDS]
        has_cache = cache_directory and paths.is_local(cache_directory)
        self._parse_caches = {path: ParseCache(cache_directory, path) for path in names} if has_cache else {}

    def iter_facts(self) -> Iterator[Fact]:
        """Yields each distinct fact: a line of a fact file, or a document's sentence with its context."""
        return self._iter_distinct("fact")

    def iter_passages(self) -> Iterator[Fact]:
        """Yields each distinct passage, in the form that `passages` describes. A one-line fact is its own passage."""
        return self._iter_distinct("passage")

    def iter_file_facts(self) -> Iterator[tuple[CorpusFile, Iterator[Fact]]]:
        """Yields each file with its non-empty facts, including duplicates."""
        for path, files in self._file_groups:
            yield from ((file, self._read_file(file, "fact", self._parse_caches.get(path))) for file in files)

    def _iter_distinct(self, unit: Unit) -> Iterator[Fact]:
        """Yields the first occurrence of each non-empty text. Only a digest of each is kept in memory."""
        seen_digests: set[bytes] = set()
        for path, files in self._file_groups:
            empty_file_names, cache = [], self._parse_caches.get(path)
            for file in files:
                has_facts = False
                for fact in self._read_file(file, unit, cache):
                    has_facts = True
                    digest = hashlib.blake2b(fact.text.encode(), digest_size=12).digest()
                    if digest not in seen_digests:
                        seen_digests.add(digest)
                        yield fact
                if not has_facts:
                    empty_file_names.append(file.name)
            if len(empty_file_names) == len(files):
                raise HeadhunterError("the corpus contains no facts", file=path)
            _log_skipped_files(path, "without facts", empty_file_names)
            if cache:
                cache.remove_other_keys(set(map(self._compute_parse_key, files)))

    def _read_file(self, file: CorpusFile, unit: Unit, cache: ParseCache | None) -> Iterator[Fact]:
        key = self._compute_parse_key(file)
        if cache and (cached_facts := cache.read_facts(key, unit)):
            return cached_facts
        facts = self._parse_file(file, unit)
        if not cache or (self._versions[file.path].byte_count > MAX_CACHED_FACT_FILE_BYTES and file.is_fact_file()):
            return facts
        return cache.store_facts(key, unit, facts)

    def _parse_file(self, file: CorpusFile, unit: Unit) -> Iterator[Fact]:
        for fact in file.iter_entries() if unit == "fact" else file.iter_passages():
            if fact.text:
                yield fact
        # Otherwise these facts would be cached and indexed under the checksum of other content.
        if not read_file_version(file.path).has_same_content(self._versions[file.path]):
            raise HeadhunterError("it changed while it was being indexed", file=file.path, hint="Try again.")

    def _compute_parse_key(self, file: CorpusFile) -> str:
        return paths.compute_fingerprint(self._get_checksum(file), READER_VERSION)

    def _get_checksum(self, file: CorpusFile) -> tuple[str, str]:
        return "/" * file.in_directory + file.name, self._sha256_by_path[file.path]


def is_hidden_name(name: str) -> bool:
    """`~$` is the prefix of the lock file that Word creates for an open document."""
    return name.startswith((".", "~$", "__MACOSX"))


def _list_files(path: str) -> list[CorpusFile]:
    if paths.is_directory(path):
        return _list_directory_files(path)
    extension = get_extension(path)
    if extension in _SUGGESTED_FORMAT_BY_EXTENSION:
        hint = f"Save it as {_SUGGESTED_FORMAT_BY_EXTENSION[extension]}."
        raise HeadhunterError(f"{extension} files are not supported as a corpus", file=path, hint=hint)
    return [CorpusFile(path, sanitize_name(posixpath.basename(path)), _KIND_BY_EXTENSION.get(extension, "text"))]


def _list_directory_files(directory: str) -> list[CorpusFile]:
    filesystem, root = paths.resolve_filesystem(directory)
    files, unsupported_names = [], []
    for name in sorted(posixpath.relpath(path, root) for path in filesystem.find(root)):
        if any(map(is_hidden_name, name.split("/"))):
            continue
        if kind := _KIND_BY_EXTENSION.get(get_extension(name)):
            files.append(CorpusFile(paths.join(directory, name), sanitize_name(name), kind, in_directory=True))
        elif suggested_format := _SUGGESTED_FORMAT_BY_EXTENSION.get(get_extension(name)):
            logging.warning(
                "%s: skipped %s, whose format is unsupported; save it as %s", directory, name, suggested_format
            )
        else:
            unsupported_names.append(name)
    if not files:
        hint = f"Supported extensions: {' '.join(sorted(_KIND_BY_EXTENSION))}"
        raise HeadhunterError("the directory contains no documents", file=directory, hint=hint)
    _log_skipped_files(directory, "of unsupported type", unsupported_names)
    return files


def sanitize_name(name: str) -> str:
    """A file name need not be valid UTF-8, but `Fact.source` must be."""
    return name.encode(errors="replace").decode()


def _log_skipped_files(directory: str, reason: str, names: list[str]) -> None:
    if names:
        logging.warning("%s: skipped files %s (%d): %s", directory, reason, len(names), ", ".join(names[:5]))
