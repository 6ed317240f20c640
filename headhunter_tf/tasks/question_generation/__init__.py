"""The sequence-to-sequence model that generates a question for an answer span."""
