"""A reader's training and dev examples: the windows of labelled questions, with their answer positions."""

import numpy as np
import tensorflow as tf
from absl import logging

from headhunter_tf.data.passages import PassageQuestion
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.tasks.extractive_qa.config import ReaderConfig
from headhunter_tf.tasks.extractive_qa.models import ReaderModel
from headhunter_tf.tasks.extractive_qa.tokens import ReaderTokenizer
from headhunter_tf.tasks.extractive_qa.windows import BestSpans, Windows, create_windows, select_best_spans

# The crop of a window without an answer contains the run of this many tokens that shares most with the question.
_HARD_NEGATIVE_TOKENS = 12


class WindowExamples:
    """A window that does not contain all of its question's first answer is labelled as having no answer."""

    def __init__(
        self, questions: list[PassageQuestion], config: ReaderConfig, tokenizer: ReaderTokenizer, model: ReaderModel
    ) -> None:
        self.questions, self._config, self._model = questions, config, model
        self._passages = tf.constant([question.passage for question in questions])
        question_texts = tf.constant([question.text for question in questions])
        self._tokens, self._windows = create_windows(config, tokenizer, question_texts, self._passages)
        self._labels = tf.constant(self._compute_labels(), tf.int32)

    @property
    def token_counts(self) -> np.ndarray:
        return self._windows.token_counts.numpy()

    def create_batch(self, indices: tf.Tensor) -> Batch:
        """Returns the model's batch with `labels` `[R, 2]`, the target start and end columns of `SpanHead`."""
        batch = self._model.create_batch(self._tokens, self._windows.gather_rows(indices))
        return {**batch, "labels": tf.gather(self._labels, indices)}

    def select_best_spans(self, window_spans: np.ndarray) -> BestSpans:
        with tf.device(self._labels.device):
            return select_best_spans(self._tokens, self._windows, tf.constant(window_spans), self._passages)

    def crop_windows(self, crop_length: int, seed: int) -> None:
        """Crops each window to `crop_length` passage tokens, at a random offset that keeps its answer."""
        windows, labels = Windows(*map(np.asarray, self._windows)), self._labels.numpy()
        lowercase_ids = self._tokens.match_keys.numpy()[:, 1]
        first, last = (labels - 1).T.copy()
        run_length = min(_HARD_NEGATIVE_TOKENS, crop_length)
        for row in np.flatnonzero((first < 0) & (windows.length > crop_length)):
            question_ids = lowercase_ids[windows.question_start[row] :][: windows.question_length[row]]
            matches = np.isin(lowercase_ids[windows.start[row] :][: windows.length[row]], question_ids)
            first[row] = np.convolve(matches, np.ones(run_length), "valid").argmax()
            last[row] = first[row] + run_length - 1
        lengths = np.minimum(windows.length, np.maximum(crop_length, last - first + 1))
        offsets = np.random.default_rng(seed).integers(last - lengths + 1, first, endpoint=True)
        offsets = np.clip(offsets, 0, windows.length - lengths)
        cropped = windows._replace(start=windows.start + offsets, length=lengths, crop_offset=offsets)
        self._windows = Windows(*(tf.constant(field, tf.int32) for field in cropped))
        self._labels = tf.constant(np.where(labels > 0, labels - offsets[:, None], 0), tf.int32)

    def log_statistics(self, split_name: str) -> None:
        count, answerable_count = len(self.questions), sum(bool(question.answers) for question in self.questions)
        covered_count = len(np.unique(self._windows.question_index[self._labels[:, 0] > 0]))
        truncated_count = np.sum(self._tokens.lengths[:count] > self._config.question_tokens)
        logging.info(
            f"{split_name}: {count} questions, {count - answerable_count} unanswerable, "
            f"in {len(self.token_counts)} windows of {self.token_counts.mean():.0f} tokens; "
            f"{truncated_count} questions truncated, {answerable_count - covered_count} answers in no window"
        )

    def _compute_labels(self) -> np.ndarray:
        windows, byte_offsets = Windows(*map(np.asarray, self._windows)), self._tokens.byte_offsets.numpy()
        # A passage's tokens extend from the start of its first window to the end of its last.
        row_splits = np.searchsorted(windows.question_index, np.arange(len(self.questions) + 1))
        starts, ends = windows.start[row_splits[:-1]], (windows.start + windows.length)[row_splits[1:] - 1]
        answer_tokens = np.full([len(self.questions), 2], -1)  # The indices of the first and the last token.
        for index, question in enumerate(self.questions):
            if question.answers:
                answer, (word_starts, word_ends) = question.answers[0], byte_offsets[starts[index] : ends[index]].T
                start, end = (len(question.passage[:offset].encode()) for offset in (answer.start, answer.end))
                first, last = np.searchsorted(word_ends, start, "right"), np.searchsorted(word_starts, end) - 1
                answer_tokens[index] = starts[index] + first, starts[index] + last
        first, last = (answer_tokens[windows.question_index] - windows.start[:, None]).T
        has_answer = (first >= 0) & (first <= last) & (last < windows.length)
        return np.where(has_answer[:, None], np.stack([first, last], axis=1) + 1, 0)
