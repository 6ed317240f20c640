"""Validates the rows of a multiple-choice request, and runs a model on the valid ones."""

import abc

import tensorflow as tf

from headhunter_tf import limits
from headhunter_tf.errors import STATUS_OK
from headhunter_tf.modeling import serving
from headhunter_tf.tasks.multiple_choice.spans import split_inputs

_FRIDGE_FACTS = "a fridge keeps milk cold\tmilk sours if warm\ta fridge has a door\tice is cold\tcows give milk"
EXAMPLE_INPUTS = {
    "question": ["Where is milk kept cold?", "Is a CAFÉ in 北京 open?"],
    "options": ["oven\nfridge\ndrawer", "yes\nno"],
    "facts": [f"an oven is hot\n{_FRIDGE_FACTS}\n", "\n"],
}


class MultipleChoiceServingModule(serving.ServingModule):
    example_inputs = EXAMPLE_INPUTS

    @abc.abstractmethod
    def compute_valid_outputs(self, question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns all outputs but `status`, for at least one row."""

    def compute_outputs(self, question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor) -> dict[str, tf.Tensor]:
        status = compute_status(question, options, facts)
        valid_rows = tf.where(status == STATUS_OK)  # [valid, 1]
        valid_count = tf.shape(valid_rows)[0]
        # If every row is rejected, a dummy row keeps all axes non-empty.
        texts = [
            tf.concat([tf.gather_nd(column, valid_rows), [dummy]], axis=0)[: tf.maximum(valid_count, 1)]
            for column, dummy in [(question, "a"), (options, "a"), (facts, "")]
        ]
        outputs = {"status": status}
        for name, values in self.compute_valid_outputs(*texts).items():
            shape = tf.concat([tf.shape(question), tf.shape(values)[1:]], axis=0)
            padding = tf.fill(shape, tf.constant(-1 if name == "prediction" else 0, values.dtype))
            outputs[name] = tf.tensor_scatter_nd_update(padding, valid_rows, values[:valid_count])
        return outputs


def compute_status(question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor) -> tf.Tensor:
    """Returns `ok`, or the first reason to reject each row: `[B]`."""
    option_texts, fact_texts = split_inputs(options, facts)
    option_count, line_count = option_texts.row_lengths(), fact_texts.row_lengths()
    option_rows, line_rows = option_texts.value_rowids(), fact_texts.value_rowids()

    def reduce_any_by_row(mask: tf.Tensor, row_ids: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.cast(mask, tf.int32), row_ids, tf.size(question)) > 0

    errors = {
        "there must be at least 2 options, one a line": option_count < 2,
        f"there are over {limits.MAX_OPTIONS} options": option_count > limits.MAX_OPTIONS,
        "an option is empty": reduce_any_by_row(serving.is_blank(option_texts.values), option_rows),
        f"an option is over {limits.MAX_OPTION_CHARS} characters": reduce_any_by_row(
            serving.count_characters(option_texts.values) > limits.MAX_OPTION_CHARS, option_rows
        ),
        "facts must be empty, or have one line for each option": (facts != "") & (line_count != option_count),
        f"an option has over {limits.MAX_FACTS} facts": reduce_any_by_row(
            fact_texts.values.row_lengths() > limits.MAX_FACTS, line_rows
        ),
        f"a fact is over {limits.MAX_FACT_CHARS} characters": reduce_any_by_row(
            serving.count_characters(fact_texts.flat_values) > limits.MAX_FACT_CHARS,
            tf.gather(line_rows, fact_texts.values.value_rowids()),
        ),
    }
    return serving.compute_row_status(question, [options, facts], errors)
