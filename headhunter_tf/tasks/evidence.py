"""The evidence of an answer of any task."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Evidence:
    """The passage that decided an answer. `text[start:end]` is its deciding sentence, list item or table row."""

    text: str
    source: str
    start: int
    end: int

    @property
    def sentence(self) -> str:
        return self.text[self.start : self.end]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "sentence": self.sentence}
