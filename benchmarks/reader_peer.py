"""BiDAF in PyTorch, layer for layer the size of ours, with its defaults: GloVe, a pooled character CNN, word features.

`ordinary` is written as BiDAFs usually are: packed sequences, and the character CNN on every token. `tuned` has our
optimizations: each distinct word is embedded once, and the backward direction reads reversed rows, so that PyTorch can
use its fused kernel. Both get batches of similar length.
"""

import re
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn

from benchmarks.reader_speed import BATCH_SIZE, Workload
from headhunter_tf import PassageQuestion
from headhunter_tf.tasks.extractive_qa.glove import read_glove

_WORD = re.compile(r"\d+(?:[.,]\d+)+|['’]s\b|\w+|\S")
_WORD_BYTES, _ANSWER_TOKENS, _DROPOUT = 16, 30, 0.2

Batch = dict[str, Any]


class Recurrent(nn.Module):
    def __init__(self, cell_type: str, input_size: int, hidden_size: int, is_tuned: bool) -> None:
        super().__init__()
        layer = nn.LSTM if cell_type == "lstm" else nn.GRU
        self.directions = nn.ModuleList(
            layer(input_size, hidden_size, batch_first=True, bidirectional=not is_tuned)
            for _ in range(2 if is_tuned else 1)
        )

    def forward(self, values: Any, token_mask: Any) -> Any:
        lengths = token_mask.sum(1)
        if len(self.directions) == 1:
            packed = rnn.pack_padded_sequence(values, lengths, batch_first=True, enforce_sorted=False)
            return rnn.pad_packed_sequence(self.directions[0](packed)[0], batch_first=True)[0]
        columns = torch.arange(token_mask.shape[1])
        order = torch.where(token_mask, lengths[:, None] - 1 - columns, columns)
        order = (order + len(columns) * torch.arange(len(order))[:, None]).flatten()

        def reverse_rows(rows: Any) -> Any:
            return rows.flatten(0, 1).index_select(0, order).view(rows.shape)

        return torch.cat([self.directions[0](values)[0], reverse_rows(self.directions[1](reverse_rows(values))[0])], 2)


class Bidaf(nn.Module):
    def __init__(self, vectors: Any, hidden_size: int, cell_type: str, is_tuned: bool) -> None:
        super().__init__()
        self.is_tuned = is_tuned
        self.words = nn.Embedding.from_pretrained(functional.pad(vectors, (0, 0, 1, 0)))
        self.shapes, self.characters, self.matches = (
            nn.Embedding(8, 8),
            nn.Embedding(256, 16),
            nn.Embedding(36, hidden_size),
        )
        self.convolution = nn.Conv1d(16, hidden_size, 5)
        self.projection = nn.Linear(vectors.shape[1] + 8 + hidden_size, hidden_size)
        self.highways = nn.ModuleList(nn.Linear(hidden_size, 2 * hidden_size) for _ in range(2))
        self.encoder = Recurrent(cell_type, hidden_size, hidden_size, is_tuned)
        self.similarity = nn.Parameter(torch.randn(3, 2 * hidden_size) / hidden_size)
        self.attention_projection = nn.Linear(8 * hidden_size, 2 * hidden_size)
        self.modelling = nn.ModuleList(Recurrent(cell_type, 2 * hidden_size, hidden_size, is_tuned) for _ in range(2))
        self.end_encoder = Recurrent(cell_type, 2 * hidden_size, hidden_size, is_tuned)
        self.no_answer = nn.Linear(4 * hidden_size, 4 * hidden_size)
        self.pointers = nn.ModuleList(nn.Linear(4 * hidden_size, 1, bias=False) for _ in range(2))
        self.dropout = nn.Dropout(_DROPOUT)

    def embed_words(self, lexicon: Any) -> Any:
        character_features = self.convolution(self.characters(lexicon[:, 2:]).transpose(1, 2)).relu().max(2).values
        hidden = self.projection(
            self.dropout(torch.cat([self.words(lexicon[:, 0]), self.shapes(lexicon[:, 1]), character_features], 1))
        )
        for highway in self.highways:
            gate, transformed = highway(hidden).chunk(2, 1)
            hidden = torch.lerp(hidden, transformed.relu(), gate.sigmoid())
        return hidden

    def forward(self, batch: Batch) -> Any:
        unique_words = self.embed_words(batch["lexicon"]) if self.is_tuned else None

        def encode_text(side: str) -> tuple[Any, Any]:
            token_mask, ids = batch[side] >= 0, batch[side].clamp(min=0)
            if self.is_tuned:
                words = functional.embedding(ids, unique_words)
            else:
                words = self.embed_words(batch["lexicon"][ids.flatten()]).view(*ids.shape, -1)
            return self.dropout(self.encoder(words + self.matches(batch[f"{side}_matches"]), token_mask)), token_mask

        (passage, passage_mask), (question, question_mask) = encode_text("passage"), encode_text("question")
        passage_weight, question_weight, product_weight = self.similarity
        question_logits = (question @ question_weight).masked_fill(~question_mask, -1e4)
        similarity = passage @ (question * product_weight + passage_weight).transpose(1, 2) + question_logits[:, None]
        attended_question = similarity.softmax(2) @ question
        attended_passage = similarity.max(2).values.masked_fill(~passage_mask, -1e4).softmax(1)[:, None] @ passage
        flow = torch.cat([passage, attended_question, passage * attended_question, passage * attended_passage], 2)
        modelled = attended = self.dropout(self.attention_projection(flow).relu())
        for layer in self.modelling:
            modelled = self.dropout(layer(modelled, passage_mask))
        pooled = [
            states.masked_fill(~token_mask[..., None], -1e4).max(1).values
            for states, token_mask in [(modelled, passage_mask), (question, question_mask)]
        ]
        no_answer = self.no_answer(torch.cat(pooled, 1)).relu()
        logits = [
            torch.cat(
                [
                    pointer(no_answer),
                    pointer(torch.cat([attended, states], 2))[..., 0].masked_fill(~passage_mask, -1e4),
                ],
                1,
            )
            for pointer, states in zip(self.pointers, (modelled, self.end_encoder(modelled, passage_mask)), strict=True)
        ]
        return torch.stack(logits, 1).log_softmax(2)


class PeerSystem:
    """Its features are simpler than ours, which favours it: two levels of match, and three shapes."""

    def __init__(self, name: str, workload: Workload) -> None:
        glove = read_glove(workload.vectors_file)
        self._questions = workload.questions
        self._ids = {word: index for index, word in enumerate(glove.words, 1)}
        self._model = Bidaf(
            torch.from_numpy(glove.vectors), workload.hidden_size, workload.rnn, name == "pytorch-tuned"
        )
        self._weights = [each for each in self._model.parameters() if each.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, 1e-4, fused=True)
        self._training_batches = [batch for _, batch in self._create_batches(self._questions)]

    def count_parameters(self) -> int:
        return sum(each.numel() for each in self._weights)

    def train_epoch(self) -> None:
        self._model.train()
        for batch in self._training_batches:
            self._optimizer.zero_grad()
            (-self._model(batch).gather(2, batch["answers"][..., None]).mean()).backward()
            nn.utils.clip_grad_norm_(self._weights, 1.0)
            self._optimizer.step()

    def answer_questions(self, question_count: int) -> list[str]:
        self._model.eval()
        texts = [""] * question_count
        with torch.inference_mode():
            for indices, batch in self._create_batches(self._questions[:question_count]):
                starts, ends = self._model(batch)[..., 1:].unbind(1)
                ends = functional.pad(ends, (0, _ANSWER_TOKENS - 1), value=-1e5).unfold(1, _ANSWER_TOKENS, 1)
                span_indices = (starts[..., None] + ends).flatten(1).argmax(1).tolist()
                for index, words, span_index in zip(indices, batch["words"], span_indices, strict=True):
                    start_index, end_offset = divmod(span_index, _ANSWER_TOKENS)
                    texts[index] = self._questions[index].passage[
                        words[start_index].start() : words[start_index + end_offset].end()
                    ]
        return texts

    def _create_batches(self, questions: list[PassageQuestion]) -> list[tuple[list[int], Batch]]:
        words_by_text = {text: list(_WORD.finditer(text)) for each in questions for text in (each.text, each.passage)}
        order = sorted(range(len(questions)), key=lambda index: len(words_by_text[questions[index].passage]))
        groups = [order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE)]
        return [(group, self._create_batch([questions[index] for index in group], words_by_text)) for group in groups]

    def _create_batch(self, questions: list[PassageQuestion], words_by_text: dict[str, list[re.Match[str]]]) -> Batch:
        unique_words: dict[str, int] = {}
        sides = {
            "question": [words_by_text[each.text] for each in questions],
            "passage": [words_by_text[each.passage] for each in questions],
        }
        batch: Batch = {"words": sides["passage"]}
        for side, rows in sides.items():
            ids = [torch.tensor([unique_words.setdefault(word[0], len(unique_words)) for word in row]) for row in rows]
            batch[side] = rnn.pad_sequence(ids, batch_first=True, padding_value=-1)
        is_match = batch["passage"][:, :, None] == batch["question"][:, None]
        batch["passage_matches"], batch["question_matches"] = is_match.any(2).long(), is_match.any(1).long()
        batch["lexicon"] = torch.tensor(
            [
                [
                    self._ids.get(word.lower(), 0),
                    word.istitle() + 2 * word.isdigit(),
                    *word.encode()[:_WORD_BYTES].ljust(_WORD_BYTES, b"\0"),
                ]
                for word in unique_words
            ]
        )
        # The labels do not affect the timing.
        batch["answers"] = torch.ones(len(questions), 2, dtype=torch.long)
        return batch
