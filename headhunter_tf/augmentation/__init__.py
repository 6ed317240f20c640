"""Synthetic training questions, from a corpus or from passages."""
