import itertools

import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.windows import create_windows, gather_padded_tokens
from tests.tasks.extractive_qa.untrained_reader import create_untrained_reader


def test_match_levels_distinguish_stem_lowercase_and_exact_matches():
    config, tokenizer, _ = create_untrained_reader()
    texts = tf.constant(["Who baked the Bread"]), tf.constant(["we bake the bread now"])
    question, passage = gather_padded_tokens(*create_windows(config, tokenizer, *texts))
    assert question.match_levels.numpy().tolist() == [[0, 1, 3, 2]]
    assert passage.match_levels.numpy().tolist() == [[0, 1, 3, 2, 0]]


def test_windows_cover_each_passage_with_configured_overlap():
    config, tokenizer, _ = create_untrained_reader()
    lengths = [0, 1, 35, 36, 56, 57, 500]
    passages = tf.constant(["w " * length for length in lengths])
    _, windows = create_windows(config, tokenizer, tf.constant(["why ?"] * len(lengths)), passages)
    assert tf.reduce_max(windows.token_counts) == config.window_tokens
    all_ranges = tf.stack([windows.start, windows.start + windows.length], axis=1)
    for index, length in enumerate(lengths):
        ranges = all_ranges[windows.question_index == index].numpy()
        assert ranges[-1, 1] - ranges[0, 0] == length
        for (_, end), (next_start, next_end) in itertools.pairwise(ranges):
            assert end - next_start == 14
            assert next_end > end
