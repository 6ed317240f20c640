"""The default reader in transformers, tuned for a CPU: fused attention, and length-sorted batches of a token budget."""

import math
from collections.abc import Sequence

import torch
import transformers

from headhunter_tf import PassageQuestion
from headhunter_tf.config.answering import DEFAULT_READER
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint

WINDOW_TOKENS, OVERLAP_TOKENS, ANSWER_TOKENS = 384, 128, 30


class SpanPeer:
    def __init__(self, batch_tokens: int) -> None:
        directory = load_pretrained_checkpoint(DEFAULT_READER).directory
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
        self._model = transformers.AutoModelForQuestionAnswering.from_pretrained(directory, attn_implementation="sdpa")
        self._batch_tokens = batch_tokens

    def answer_questions(self, questions: Sequence[PassageQuestion]) -> list[str]:
        """Decodes as transformers' run_qa.py does: the best span of any window, unless no answer scores higher."""
        windows = self._tokenizer(
            [question.text.strip() for question in questions],
            [question.passage for question in questions],
            truncation="only_second",
            max_length=WINDOW_TOKENS,
            stride=OVERLAP_TOKENS,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        best_spans, null_scores = [(-math.inf, "")] * len(questions), [math.inf] * len(questions)
        for row, (starts, ends) in self._compute_logits(windows["input_ids"]).items():
            index = windows["overflow_to_sample_mapping"][row]
            columns = [column for column, sequence in enumerate(windows.sequence_ids(row)) if sequence == 1]
            scores = starts[columns, None] + ends[None, columns]
            scores[~torch.ones_like(scores, dtype=torch.bool).triu().tril(ANSWER_TOKENS - 1)] = -math.inf
            first, last = (
                windows["offset_mapping"][row][columns[k]] for k in divmod(scores.argmax().item(), len(columns))
            )
            span = (scores.max().item(), questions[index].passage[first[0] : last[1]].strip())
            best_spans[index] = max(best_spans[index], span)
            null_scores[index] = min(null_scores[index], (starts[0] + ends[0]).item())
        return [text if score >= null else "" for (score, text), null in zip(best_spans, null_scores, strict=True)]

    @torch.inference_mode()
    def _compute_logits(self, rows: list[list[int]]) -> dict[int, tuple[torch.Tensor, torch.Tensor]]:
        order = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        logits: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        while order:
            size = max(1, self._batch_tokens // len(rows[order[0]]))
            batch, order = order[:size], order[size:]
            inputs = self._tokenizer.pad({"input_ids": [rows[row] for row in batch]}, return_tensors="pt")
            outputs = self._model(**inputs)
            logits.update(zip(batch, zip(outputs.start_logits, outputs.end_logits, strict=True), strict=True))
        return logits
