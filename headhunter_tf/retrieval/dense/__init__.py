"""Retrieval by embedding similarity. The embedding model is injected, so nothing here imports TensorFlow."""
