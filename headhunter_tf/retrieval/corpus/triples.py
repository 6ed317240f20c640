"""Converts knowledge graph triples, such as `AtLocation, milk, fridge`, to sentences."""

import re
import unicodedata

# The verb phrase for each ConceptNet relation.
_PHRASES = {
    "antonym": "is the opposite of",
    "at location": "is found at",
    "capable of": "can",
    "causes": "causes",
    "causes desire": "makes you want to",
    "created by": "is created by",
    "defined as": "means",
    "desires": "wants",
    "has a": "has",
    "has first subevent": "starts with",
    "has last subevent": "ends with",
    "has prerequisite": "requires",
    "has property": "is",
    "has subevent": "involves",
    "instance of": "is an instance of",
    "is a": "is a kind of",
    "located near": "is near",
    "made of": "is made of",
    "motivated by goal": "is done in order to",
    "not capable of": "cannot",
    "not desires": "does not want",
    "not has a": "does not have",
    "not has property": "is not",
    "not is a": "is not a kind of",
    "not made of": "is not made of",
    "not used for": "is not used for",
    "part of": "is part of",
    "receives action": "can be",
    "related to": "is related to",
    "similar to": "is similar to",
    "symbol of": "is a symbol of",
    "synonym": "means",
    "used for": "is used for",
}
_RELATION_BY_COMPACT_NAME = {relation.replace(" ", ""): relation for relation in _PHRASES}


def is_relation(text: str) -> bool:
    """Returns whether `text` is a ConceptNet relation in any spelling: `IsA`, `is_a` or `/r/IsA`."""
    return _normalize_relation(text) in _PHRASES


def verbalize_triple(head: str, relation: str, tail: str) -> str:
    """A relation that is not in ConceptNet is split into words: `bornIn` becomes "born in"."""
    relation = _normalize_relation(relation)
    head, tail = (re.sub(r"^/c/\w+/([^/]+).*", r"\1", node) for node in (head, tail))  # ConceptNet's /c/en/cat/n
    return f"{head} {_PHRASES.get(relation, relation)} {tail}".replace("_", " ")


def _normalize_relation(relation: str) -> str:
    name = unicodedata.normalize("NFKC", relation).strip(" .").removeprefix("/r/")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return _RELATION_BY_COMPACT_NAME.get(words.replace(" ", ""), " ".join(words.split()))
