"""A checkpoint's vocabulary, as plain data that a run directory stores. No TensorFlow."""

import json
from typing import Any

import msgspec
from msgspec import field

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import convert_stored
from headhunter_tf.storage.run_directory import VOCABULARY_FILE, RunDirectory


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    algorithm: str = field(name="kind")
    """`WordPiece`, `BPE` or `Unigram`."""
    pieces: list[str] = field(name="pieces")
    scores: list[float] = field(name="scores")
    """By id: a log probability for Unigram, or the negated merge rank for BPE. Empty for WordPiece."""
    special_ids: list[int] = field(name="special_ids")
    cls_id: int = field(name="cls_id")
    sep_id: int = field(name="sep_id")
    unknown_id: int = field(name="unknown_id")
    lowercase: bool = field(name="lowercase")
    strip_accents: bool = field(name="strip_accents")
    split_ideographs: bool = field(name="split_ideographs")
    prefix_space: bool = field(name="prefix_space")
    character_map: str = field(name="character_map")
    """SentencePiece's normalization table, in base64."""
    keep_quotes: bool = field(name="keep_quotes", default=False)
    """For Unigram: whether `` and '' stay as they are, instead of becoming a double quote as in ALBERT."""
    normalize_nfc: bool = field(name="nfc", default=False)
    """For BPE: whether texts are converted to Unicode normalization form C."""
    added_ids: list[int] = field(name="added_ids", default_factory=list)
    """For BPE: the pieces that are matched literally, longest first, before a text is split into words."""

    @classmethod
    def load(cls, run: RunDirectory) -> "Vocabulary":
        file = run.get_path(VOCABULARY_FILE)
        return convert_stored(paths.read_json(file), cls, file)

    def save_to(self, run: RunDirectory) -> None:
        paths.write_bytes(run.get_path(VOCABULARY_FILE), msgspec.json.encode(self))


def read_vocabulary(directory: str) -> Vocabulary:
    """Reads the tokenizer files of a transformers checkpoint, in any of their formats."""
    from transformers import AutoTokenizer  # Slow to import, and not needed for inference.

    try:
        reference = AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
        spec = json.loads(reference.backend_tokenizer.to_str())
    except Exception as error:  # Its parsers raise plain Exception.
        raise HeadhunterError(f"its tokenizer cannot be read: {error}", file=directory) from error
    token_ids = (reference.cls_token_id, reference.sep_token_id, reference.unk_token_id)
    return convert_tokenizer_json(spec, directory, sorted(reference.all_special_ids), *token_ids)


def convert_tokenizer_json(
    spec: dict[str, Any], directory: str, special_ids: list[int], cls_id: int, sep_id: int, unknown_id: int
) -> Vocabulary:
    """Converts the content of a `tokenizer.json`. `directory` is for error messages."""
    model = spec["model"]
    added_tokens = [token for token in spec["added_tokens"] if not token["special"]]
    for token in added_tokens:
        if model["type"] != "BPE" or any(token[option] for option in ("single_word", "lstrip", "rstrip")):
            raise HeadhunterError(f"added tokens such as {token['content']!r} are not supported", file=directory)
    if added_tokens:  # They, and the special tokens, may have ids after the end of the model's vocabulary.
        model = model | {"vocab": model["vocab"] | {token["content"]: token["id"] for token in spec["added_tokens"]}}
    pieces, scores = _read_pieces_and_scores(model)
    if len(pieces) <= len(special_ids):
        raise HeadhunterError("it holds no vocabulary", file=directory, hint="Save its tokenizer there too.")

    normalizer = spec["normalizer"] or {"type": None}
    steps = {step["type"]: step for step in normalizer.get("normalizers", [normalizer])}
    patterns = [step.get("pattern") for step in normalizer.get("normalizers", [normalizer])]
    bert = steps.get("BertNormalizer", {})
    lowercase = bert.get("lowercase", "Lowercase" in steps)
    strip_accents = bert.get("strip_accents", "StripAccents" in steps)
    return Vocabulary(
        algorithm=model["type"],
        pieces=pieces,
        scores=scores,
        special_ids=special_ids,
        cls_id=cls_id,
        sep_id=sep_id,
        unknown_id=unknown_id,
        lowercase=lowercase,
        strip_accents=lowercase if strip_accents is None else strip_accents,
        split_ideographs=bert.get("handle_chinese_chars", False),
        prefix_space=spec["pre_tokenizer"].get("add_prefix_space", False),
        character_map=steps.get("Precompiled", {}).get("precompiled_charsmap", ""),
        keep_quotes=model["type"] == "Unigram" and {"String": "``"} not in patterns,
        normalize_nfc="NFC" in steps,
        added_ids=[token["id"] for token in added_tokens],
    )


def _read_pieces_and_scores(model: dict[str, Any]) -> tuple[list[str], list[float]]:
    if model["type"] == "Unigram":
        return [piece for piece, _ in model["vocab"]], [score for _, score in model["vocab"]]
    by_id = {token_id: piece for piece, token_id in model["vocab"].items()}
    # A line repeated in vocab.txt leaves an id unused. No word contains a space, so the placeholder never matches.
    pieces = [by_id.get(token_id, f"unused {token_id}") for token_id in range(max(by_id, default=-1) + 1)]
    if model["type"] == "WordPiece":
        return pieces, []
    ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(model["merges"])))}
    return pieces, [-float(ranks.get(piece, len(ranks))) for piece in pieces]
