"""The paper's model on PyTorch and transformers, both as published and optimized.

`paper` pads every sequence to 80 tokens, in float32 and batches of 2 questions. `tuned` sorts sequences by
length and runs them in small groups, so it pads almost nothing, with fused attention, a fused optimizer, no
attention dropout and the benchmark's precision. `tuned-compile` and `tuned-onnx` swap its encoder's runtime.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
import transformers

from benchmarks.workload import MATMUL_SHAPE, Workload, measure_matmul_flops
from headhunter_tf import Question

_GROUP_TOKENS = 1024
_MICROBATCH_TOKENS = 2048
_PAPER_TOKENS = 80
_PAPER_BATCH_SIZE = 2

Tokens = tuple[list[int], list[int]]


class _ClsEncoder(torch.nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: torch.Tensor, types: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.encoder(input_ids=ids, token_type_ids=types, attention_mask=mask).last_hidden_state[:, 0]


class _Head(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.interceptor = torch.nn.MultiheadAttention(size, 4, batch_first=True)
        self.relevance = torch.nn.Sequential(
            torch.nn.Linear(size, size // 4), torch.nn.Tanh(), torch.nn.Linear(size // 4, 1)
        )
        self.score = torch.nn.Linear(size, 1)

    def forward(self, facts: torch.Tensor, padding_mask: torch.Tensor) -> torch.Tensor:
        facts, _ = self.interceptor(facts, facts, facts, key_padding_mask=padding_mask, need_weights=False)
        weights = self.relevance(facts).masked_fill(padding_mask[..., None], -1e4).softmax(dim=1)
        return self.score((weights * facts).sum(dim=1))[:, 0]


class _Peer:
    def __init__(self, name: str, workload: Workload) -> None:
        self.workload = workload
        self.is_paper = name == "paper"
        self.dtype = torch.float32 if self.is_paper else getattr(torch, workload.precision)
        tuned_config = {"attn_implementation": "sdpa", "attention_probs_dropout_prob": 0.0}
        encoder = transformers.AutoModel.from_pretrained(
            workload.checkpoint_directory,
            add_pooling_layer=False,
            **({"attn_implementation": "eager"} if self.is_paper else tuned_config),
        )
        self.config = encoder.config
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(workload.checkpoint_directory)
        self.modules = torch.nn.ModuleList([_ClsEncoder(encoder), _Head(self.config.hidden_size)])
        self.encode: Callable[..., torch.Tensor] = self.modules[0]
        if name == "tuned-compile":
            self.encode = torch.compile(self.modules[0], dynamic=True)
        self._token_count = 0

    def tokenize_questions(self, questions: list[Question]) -> list[Tokens]:
        pairs = [
            (question.prompt, f"{option.text} {self.tokenizer.sep_token} {fact}" if fact else option.text)
            for question in questions
            for option in question.options
            for fact in [fact.text for fact in option.facts or ()] or [""]
        ]
        max_length = _PAPER_TOKENS if self.is_paper else 512
        encoded = self.tokenizer(
            *map(list, zip(*pairs, strict=True)), truncation=True, max_length=max_length, return_token_type_ids=True
        )
        return list(zip(encoded["input_ids"], encoded["token_type_ids"], strict=True))

    def score_options(self, questions: list[Question], sequences: list[Tokens]) -> tuple[torch.Tensor, ...]:
        order = sorted(range(len(sequences)), key=lambda n: -len(sequences[n][0]))
        vectors: list[torch.Tensor] = []
        encoded_count = 0
        while encoded_count < len(order):
            length = _PAPER_TOKENS if self.is_paper else len(sequences[order[encoded_count]][0])
            row_count = len(order) if self.is_paper else max(1, _GROUP_TOKENS // length)
            rows = [
                (*sequences[n], [1] * len(sequences[n][0])) for n in order[encoded_count : encoded_count + row_count]
            ]
            columns = zip(*rows, strict=True)
            vectors.append(
                self.encode(*(torch.tensor([row + [0] * (length - len(row)) for row in column]) for column in columns))
            )
            self._token_count += len(rows) * length
            encoded_count += len(rows)
        fact_counts = [len(option.facts or ()) or 1 for question in questions for option in question.options]
        by_option = torch.cat(vectors)[torch.tensor(order).argsort()].split(fact_counts)
        facts = torch.nn.utils.rnn.pad_sequence(by_option, batch_first=True)
        scores = self.modules[1](facts, torch.arange(facts.shape[1]) >= torch.tensor(fact_counts)[:, None])
        return scores.float().split([len(question.options) for question in questions])

    def count_token_layers(self) -> float:
        return self._token_count * self.config.num_hidden_layers

    def measure_peak_flops(self) -> float:
        left, right = (torch.randn(MATMUL_SHAPE[n : n + 2], dtype=self.dtype) for n in (0, 1))
        return measure_matmul_flops(lambda: left @ right)


class Training(_Peer):
    def __init__(self, name: str, workload: Workload) -> None:
        super().__init__(name, workload)
        self.modules.train()
        self._optimizer = torch.optim.AdamW(self.modules.parameters(), 1e-5, fused=not self.is_paper)
        # Tokenized in advance, like Headhunter's TFRecords.
        tokens = {question.id: self.tokenize_questions([question]) for question in workload.questions}
        token_counts = {question_id: sum(len(ids) for ids, _ in sequences) for question_id, sequences in tokens.items()}
        size = (
            _PAPER_BATCH_SIZE
            if self.is_paper
            else max(1, round(_MICROBATCH_TOKENS * len(token_counts) / sum(token_counts.values())))
        )
        ordered = sorted(workload.questions, key=lambda question: token_counts[question.id])
        microbatches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        self._microbatches = [
            (microbatch, [row for question in microbatch for row in tokens[question.id]]) for microbatch in microbatches
        ]

    def process_questions(self, question_count: int) -> None:
        self._token_count = 0
        for microbatch, sequences in self._microbatches:
            with torch.autocast("cpu", torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                scored = zip(self.score_options(microbatch, sequences), microbatch, strict=True)
                loss = torch.stack([-scores.log_softmax(0)[question.answer] for scores, question in scored]).sum()
            (loss / question_count).backward()
        torch.nn.utils.clip_grad_norm_(self.modules.parameters(), 1.0, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()


class Answering(_Peer):
    def __init__(self, name: str, workload: Workload) -> None:
        super().__init__(name, workload)
        self.modules.eval()
        if name == "tuned-onnx":  # Its CPU provider has no bfloat16.
            self.encode = _create_onnx_encoder(
                self.modules[0], os.path.join(workload.temporary_directory, "encoder.onnx")
            )
        else:
            self.modules.to(self.dtype)

    def process_questions(self, question_count: int) -> None:
        self._token_count = 0
        questions = self.workload.questions[:question_count]
        size = _PAPER_BATCH_SIZE if self.is_paper else len(questions)
        with torch.inference_mode():
            for start in range(0, len(questions), size):
                batch = questions[start : start + size]
                for scores in self.score_options(batch, self.tokenize_questions(batch)):
                    scores.softmax(0).tolist()


def _create_onnx_encoder(encoder: _ClsEncoder, file: str) -> Callable[..., torch.Tensor]:
    import onnxruntime

    names = ["ids", "types", "mask"]
    example = tuple(torch.tensor([[1, 1, 1], [1, 1, 0]]) for _ in names)
    axes = {name: {0: "rows", 1: "tokens"} for name in names}
    torch.onnx.export(encoder, example, file, input_names=names, dynamic_axes=axes, dynamo=False)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def run_session(*inputs: torch.Tensor) -> torch.Tensor:
        feeds = {name: tensor.numpy() for name, tensor in zip(names, inputs, strict=True)}
        return torch.from_numpy(session.run(None, feeds)[0])

    return run_session
