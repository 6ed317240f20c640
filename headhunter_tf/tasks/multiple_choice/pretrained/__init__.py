"""Answers multiple-choice questions with a pretrained T5 that reads retrieved passages, without training."""
