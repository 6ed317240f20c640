"""Compares our encoder, heads and tokenizer with transformers on PyTorch, for public checkpoints and real text."""

import argparse

import numpy as np
import tensorflow as tf
import torch
import transformers

from headhunter_tf import read_questions
from headhunter_tf.modeling import weights
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint, load_pretrained_checkpoint
from headhunter_tf.tokenization.tokenizer import Tokenizer

_MODELS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
    "distilbert/distilbert-base-cased-distilled-squad",
    "cross-encoder/nli-MiniLM2-L6-H768",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
]
_REFERENCE_CLASSES = {
    "question_answering": transformers.AutoModelForQuestionAnswering,
    "sequence_classification": transformers.AutoModelForSequenceClassification,
}


def compute_max_differences(checkpoint: PretrainedCheckpoint, pairs: list[tuple[str, str]]) -> list[float]:
    """Returns the largest difference in the last hidden states of a padded batch, and in the head's logits if any."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.directory)
    inputs = tokenizer(pairs, padding=True, return_tensors="pt", return_token_type_ids=True)
    reference_class = _REFERENCE_CLASSES[checkpoint.head.kind] if checkpoint.head else transformers.AutoModel
    reference = reference_class.from_pretrained(checkpoint.directory).eval()
    token_mask = inputs["attention_mask"].numpy().astype(bool)
    with torch.inference_mode():
        expected = reference(**inputs, output_hidden_states=True)
    encoder, values = Encoder(checkpoint.config), checkpoint.read_weights(include_head=True)
    head = checkpoint.head and PretrainedHead(checkpoint.head, checkpoint.config.hidden_size)
    variables = weights.get_named_weights(encoder) | (weights.get_named_weights(head) if head else {})
    weights.assign_variables(variables, values, checkpoint.name)
    batch = {
        "token_ids": inputs["input_ids"].numpy()[token_mask],
        "type_ids": inputs["token_type_ids"].numpy()[token_mask],
        "positions": np.nonzero(token_mask)[1],
        "attention_group_ids": np.where(token_mask, 0, -1),
        "cls_positions": np.zeros((len(pairs), 1)),
    }
    batch = {name: tf.cast(values, tf.int32) for name, values in batch.items()}
    differences = [encoder.encode_tokens(batch).numpy() - expected.hidden_states[-1].numpy()[token_mask]]
    if head:
        logits = expected.logits if "logits" in expected else torch.stack(expected[:2], dim=2)[token_mask]
        differences.append(head.compute_logits(encoder, batch).numpy() - logits.numpy())
    return [float(np.abs(difference).max()) for difference in differences]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", help="files of questions")
    parser.add_argument("--models", nargs="+", default=_MODELS)
    arguments = parser.parse_args()
    questions = [question for path in arguments.inputs for question in read_questions(path)]
    texts = sorted(
        {text for question in questions for text in (question.text, *(option.text for option in question.options))}
    )
    pairs = [(question.text, question.options[0].text) for question in questions[:3]]
    # This pair is longer than a local attention window and than the largest relative position bucket.
    pairs.append((" ".join(" ".join(question.text for question in questions).split()[:150]), pairs[0][1]))
    print("| Checkpoint | Largest difference in hidden states; in logits | Texts with other ids |\n|---|---|---|")
    for checkpoint in map(load_pretrained_checkpoint, arguments.models):
        actual_ids = Tokenizer(checkpoint.vocabulary)(tf.constant(texts)).to_list()
        reference = transformers.AutoTokenizer.from_pretrained(checkpoint.directory)(texts, add_special_tokens=False)
        mismatch_count = sum(
            actual != expected for actual, expected in zip(actual_ids, reference["input_ids"], strict=True)
        )
        differences = "; ".join(f"{value:.1e}" for value in compute_max_differences(checkpoint, pairs))
        print(f"| `{checkpoint.name}` | {differences} | {mismatch_count} of {len(texts):,} |", flush=True)


if __name__ == "__main__":
    main()
