"""The question sets of the pretrained reader's benchmarks, and the paragraph that each question was written from."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from headhunter_tf import Answer, Question, read_questions

QUIZ_DIRECTORY = Path(__file__).parent / "quizzes"
DEVELOPMENT_SETS = ("development", "development_articles", "mctest-train")
EVALUATION_SETS = ("held_out", "onestopqa", "squad-choices", "mctest")
"""Nothing may be tuned on these."""

Paragraph = tuple[str, str]
"""A document's file name, and the text of one of its paragraphs."""


@dataclass(frozen=True)
class QuestionSet:
    questions: list[Question]
    unanswerable_questions: list[Question]
    corpus: Path | None
    """None if each question has its `context`."""

    @classmethod
    def load(cls, name: str, data_directory: Path) -> "QuestionSet":
        if (directory := QUIZ_DIRECTORY / name).exists():
            file = directory / "quiz.jsonl"
        elif name == "mctest-train":
            directory, file = data_directory / "mctest", data_directory / "mctest/train.jsonl"
        else:
            directory, file = data_directory / name, data_directory / name / "dev.jsonl"
        corpus, unanswerable_file = directory / "documents", directory / "unanswerable.jsonl"
        unanswerable = list(read_questions(str(unanswerable_file))) if unanswerable_file.exists() else []
        return cls(list(read_questions(str(file))), unanswerable, corpus if corpus.exists() else None)

    def find_source_paragraphs(self, question: Question) -> tuple[Paragraph, ...]:
        """A question has its paragraph's index after the title, or quotes from up to two paragraphs."""
        assert self.corpus
        extra, sources = dict(question.extra), []
        for suffix in ("", "_2"):
            if name := extra.get(f"document{suffix}"):
                paragraphs = re.split(
                    r"\n" if name.endswith((".csv", ".html")) else r"\n\n+", self._read_document(name)
                )
                if "paragraph" in extra:
                    sources.append((name, paragraphs[1 + int(extra["paragraph"])]))
                else:
                    sources += [(name, text) for text in paragraphs if extra[f"quote{suffix}"] in text]
        return tuple(sources)

    def has_source_evidence(self, answer: Answer) -> bool:
        """Returns whether the highlighted sentence, or each cell of the highlighted row, is in a source paragraph."""
        if not answer.evidence:
            return False
        sentence = answer.evidence.sentence
        cells = [cell.partition(": ")[2] or cell for cell in sentence.split("; ")]
        return any(
            answer.evidence.source.startswith(name)
            and all(_normalize_text(cell) in _normalize_text(text) for cell in cells)
            for name, text in self.find_source_paragraphs(answer.question)
        )

    def iter_ablated_corpora(self, questions: Iterable[Question], directory: Path) -> Iterator[list[Question]]:
        """Yields `questions` in groups, while `directory` holds the corpus without that group's source paragraphs."""
        assert self.corpus
        groups: dict[tuple[Paragraph, ...], list[Question]] = {}
        for question in questions:
            groups.setdefault(self.find_source_paragraphs(question), []).append(question)
        for paragraphs, group in groups.items():
            shutil.copytree(self.corpus, directory, copy_function=shutil.copyfile, dirs_exist_ok=True)
            for name, text in paragraphs:
                (directory / name).write_text((directory / name).read_text().replace(text, ""))
            yield group

    def _read_document(self, name: str) -> str:
        assert self.corpus
        return (self.corpus / name).read_text()


def _normalize_text(text: str) -> str:
    return re.sub(r"<[^>]*>|&\w+;|[\W_]", "", text)
