"""Vocabularies, and the tokenizer in TensorFlow ops."""
