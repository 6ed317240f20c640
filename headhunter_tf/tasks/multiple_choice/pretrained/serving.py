"""The pretrained reader's signature as a TensorFlow graph."""

import tensorflow as tf

from headhunter_tf.modeling import serving, weights
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.modeling.t5 import T5
from headhunter_tf.tasks.multiple_choice.pretrained import scoring
from headhunter_tf.tasks.multiple_choice.pretrained.evidence import find_evidence
from headhunter_tf.tasks.multiple_choice.pretrained.inputs import parse_inputs
from headhunter_tf.tasks.multiple_choice.pretrained.prompts import FIRST_LINE_INDEX, create_prompts
from headhunter_tf.tasks.multiple_choice.pretrained.sequence_scorer import score_sequences
from headhunter_tf.tasks.multiple_choice.serving_base import MultipleChoiceServingModule
from headhunter_tf.tokenization.tokenizer import Tokenizer

CPU_MICROBATCH_TOKENS = 1024


class PretrainedServingModule(MultipleChoiceServingModule):
    def __init__(self, checkpoint: PretrainedCheckpoint[T5Config], precision: str, use_gpu: bool = False) -> None:
        super().__init__()
        self._config, self._vocabulary = checkpoint.config, checkpoint.vocabulary
        self.tokenizer = Tokenizer(self._vocabulary)
        self.model = T5(checkpoint.config, precision)
        with checkpoint.open_weights() as values:
            weights.assign_weights(self.model, values, checkpoint.name)
        self.export_metadata = {"evidence": "passages"}
        self._token_budget = serving.GPU_MICROBATCH_TOKENS if use_gpu else CPU_MICROBATCH_TOKENS

    def compute_valid_outputs(self, question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor) -> dict[str, tf.Tensor]:
        sorted_options, passages = parse_inputs(options, facts)
        prompts = create_prompts(self.tokenizer, question, sorted_options, passages)
        scores = score_sequences(self.model, self._vocabulary, prompts.inputs, prompts.targets, self._token_budget)
        shape = tf.shape(sorted_options.texts)

        def group_by_question(values: tf.Tensor) -> tf.Tensor:
            return tf.scatter_nd(prompts.indices, values, tf.concat([shape, tf.shape(values)[1:]], axis=0))

        log_likelihoods = group_by_question(scores.log_likelihoods)  # [B, O, targets]
        terms = scoring.create_term_sets(question, sorted_options, passages)
        probabilities = tf.nn.softmax(scoring.score_options(self._config, sorted_options, log_likelihoods, terms))
        # Of several prompts, the one with the highest yes/no log-odds provides the attention.
        has_prompt = group_by_question(tf.ones_like(prompts.indices[:, 0])) > 0
        best_prompt = tf.argmax(
            tf.where(has_prompt, scoring.get_verification_logits(log_likelihoods), MASK_VALUE), axis=1
        )
        attention = group_by_question(scores.attention[:, FIRST_LINE_INDEX:][:, : tf.shape(passages.lines)[1]])
        attention = tf.gather(attention, best_prompt, batch_dims=1)
        evidence = find_evidence(sorted_options, passages, terms, attention, log_likelihoods, probabilities)

        fact_weights = tf.transpose(tf.reshape(evidence.passage_weights, [shape[0], -1, shape[1]]), [0, 2, 1])
        best_sorted_index = tf.argmax(probabilities, axis=1, output_type=tf.int32)
        is_truncated = tf.reduce_max(group_by_question(tf.cast(prompts.is_truncated, tf.int32)), axis=1)
        return {
            "probabilities": tf.gather(probabilities, sorted_options.sorted_indices, batch_dims=1),
            "fact_weights": tf.gather(fact_weights, sorted_options.sorted_indices, batch_dims=1),
            "prediction": tf.gather(tf.argsort(sorted_options.sorted_indices), best_sorted_index, batch_dims=1),
            "truncated": tf.maximum(is_truncated, tf.cast(passages.is_truncated, tf.int32)),
            "support": evidence.support,
            "evidence_line": evidence.line_number,
        }
