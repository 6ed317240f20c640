"""Greedy decoding with a trained question generator."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tqdm import trange

from headhunter_tf.tasks.question_generation import vocabulary as vocab
from headhunter_tf.tasks.question_generation.model import QuestionGenerator

_BATCH_SIZE = 128
_MIN_QUESTION_WORDS = 4


def generate_questions(
    model: QuestionGenerator, vocabulary: vocab.GeneratorVocabulary, sources: Sequence[vocab.Source]
) -> list[str]:
    """Returns a question for each of `sources`, or "" if decoding does not end within `MAX_QUESTION_WORDS`."""
    encode = tf.function(model.encode_source, autograph=False, reduce_retracing=True)
    decode = tf.function(model.decode_steps, autograph=False, reduce_retracing=True)
    questions: list[str] = []
    for start in trange(0, len(sources), _BATCH_SIZE, desc="Generating", leave=False, unit=" batches", disable=None):
        chunk = sources[start : start + _BATCH_SIZE]
        batch = vocabulary.encode_batch(chunk)
        memory, state = encode(batch)
        word_ids, rows = np.maximum(memory.word_ids.numpy(), 0), np.arange(len(chunk))[:, None]
        # Answer words cannot be copied, though those in the output vocabulary can still be generated.
        is_answer = np.pad(batch["positions"] == vocab.ANSWER_POSITION, [(0, 0), (vocabulary.output_size, 0)])
        id_count, decoded = word_ids.max() + 1, np.full([len(chunk), 1], vocab.START_ID, np.int32)
        while decoded.shape[1] <= vocab.MAX_QUESTION_WORDS and not (decoded == vocab.END_ID).any(axis=1).all():
            logits, state = decode(decoded[:, -1:], state, memory)
            probabilities = tf.nn.softmax(logits[:, 0]).numpy() * ~is_answer
            # A word's probability is the sum over generating it and copying each of its occurrences.
            totals = np.bincount((rows * id_count + word_ids).ravel(), probabilities.ravel(), len(chunk) * id_count)
            decoded = np.column_stack([decoded, _select_next_words(totals.reshape(-1, id_count), decoded)])
        questions += map(vocabulary.decode_question, decoded[:, 1:].tolist(), chunk)
    return questions


def _select_next_words(probabilities: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    """Returns each row's most probable word that repeats neither the last word nor a bigram: small models loop."""
    probabilities[:, [vocab.START_ID, vocab.UNKNOWN_ID]] = -1
    if decoded.shape[1] <= _MIN_QUESTION_WORDS:
        probabilities[:, vocab.END_ID] = -1
    probabilities[np.arange(len(decoded)), decoded[:, -1]] = -1
    rows, columns = np.nonzero(decoded[:, :-1] == decoded[:, -1:])
    probabilities[rows, decoded[rows, columns + 1]] = -1
    return probabilities.argmax(axis=1).astype(np.int32)
