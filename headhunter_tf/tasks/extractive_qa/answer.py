"""The result type of the extractive QA task."""

from dataclasses import dataclass, field
from typing import Any

from headhunter_tf.data.passages import PassageQuestion, Span
from headhunter_tf.reports.formatter import Provenance
from headhunter_tf.retrieval.corpus.sentences import split_sentences
from headhunter_tf.tasks.evidence import Evidence


@dataclass(frozen=True, slots=True)
class PassageAnswer:
    question: PassageQuestion
    """Its `passage` is the one that contains `best`; empty if nothing was retrieved."""
    best: Span
    """The highest-scoring span of the passage, even if the model abstained."""
    confidence: float
    """The expected F1 of `best`, from 0 to 1."""
    abstained: bool
    truncated: bool | None = False
    """Whether the question exceeded its token budget; None if the server does not report that."""
    supported: bool = False
    """Whether the passage states the answer. It is the opposite of `abstained`, unless `min_confidence` is set."""
    source: str = ""
    """The passage's location in the corpus; empty if it came with the question."""
    provenance: Provenance = field(default=Provenance(), compare=False)

    @property
    def text(self) -> str:
        """The text of `best`, or an empty string if the model abstained, as in SQuAD's prediction format."""
        return "" if self.abstained else self.best.text

    @property
    def evidence(self) -> Evidence | None:
        """The passage, with the sentences that contain `best`; None if there is no span."""
        passage, start, end = self.question.passage, self.best.start, self.best.end
        if start == end:
            return None
        # A corpus passage has a sentence, list item or table row per line. In other text, a newline can be a wrap.
        sentences = passage.split("\n") if self.source else [text for _, text in split_sentences(passage)]
        flat_passage, sentence_end = passage.replace("\n", " "), 0
        for sentence in sentences:
            sentence_start = flat_passage.index(sentence, sentence_end)
            sentence_end = sentence_start + len(sentence)
            if sentence_start < self.best.end and sentence_end > self.best.start:
                start, end = min(start, sentence_start), max(end, sentence_end)
        return Evidence(passage, self.source, start, end)

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `predict --format=jsonl` writes."""
        evidence = self.evidence
        return {
            "id": self.question.id,
            "question": self.question.text,
            "answers": None if self.question.answers is None else [label.text for label in self.question.answers],
            "prediction": self.text,
            "confidence": self.confidence,
            "supported": self.supported,
            "truncated": self.truncated,
            "best": {"text": self.best.text, "start": self.best.start, "end": self.best.end},
            "evidence": evidence and evidence.to_json(),
        }
