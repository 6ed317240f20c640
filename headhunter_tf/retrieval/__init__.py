"""Corpora, and retrieval of evidence from them. No TensorFlow."""
