"""Multiple-choice question answering over retrieved facts."""
