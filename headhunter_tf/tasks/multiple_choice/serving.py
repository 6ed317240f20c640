"""A trained run's signature as a TensorFlow graph: text in, probabilities and fact weights out."""

import tensorflow as tf

from headhunter_tf.config.training import OptimizerSettings
from headhunter_tf.modeling import serving, weights
from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.featurizer import Featurizer
from headhunter_tf.tasks.multiple_choice.inputs import adapt_vocabulary
from headhunter_tf.tasks.multiple_choice.models import create_initial_weights, create_model
from headhunter_tf.tasks.multiple_choice.serving_base import MultipleChoiceServingModule
from headhunter_tf.tasks.multiple_choice.spans import ABSENT, TokenSpans, tokenize_inputs
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary

CPU_MICROBATCH_TOKENS = 2048


class TrainedServingModule(MultipleChoiceServingModule):
    def __init__(
        self, source: RunDirectory | PretrainedCheckpoint, config: ModelConfig, precision: str, use_gpu: bool = False
    ) -> None:
        """With a checkpoint as `source`, the model has the weights that training would start from."""
        super().__init__()
        self._config, self.model = config, create_model(config, precision)
        if isinstance(source, RunDirectory):
            with source.open_best_model() as (values, metrics):
                weights.assign_weights(self.model, values, source.path)
            vocabulary, self._temperature = Vocabulary.load(source), metrics["temperature"]
        else:
            values = create_initial_weights(self.model, source, OptimizerSettings().seed)
            weights.assign_weights(self.model, values, source.name)
            vocabulary, self._temperature = adapt_vocabulary(source.vocabulary, config), 1.0
        self.tokenizer = Tokenizer(vocabulary)
        self.export_metadata = {"cs_len": config.inference_fact_count, "cs_mode": config.query_mode}
        self._featurizer = Featurizer(config, vocabulary)
        self._token_budget = serving.GPU_MICROBATCH_TOKENS if use_gpu else CPU_MICROBATCH_TOKENS

    def compute_valid_outputs(self, question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor) -> dict[str, tf.Tensor]:
        spans = TokenSpans.from_lengths(*tokenize_inputs(self.tokenizer, question, options, facts))
        selected = self._featurizer.select_facts(spans)
        scores, selected_weights = self._score_options(selected.spans)
        fact_one_hot = tf.one_hot(selected.fact_indices, tf.shape(spans.lengths)[2] - 2)
        fact_weights = tf.reduce_sum(selected_weights[..., None] * fact_one_hot, axis=2)
        return {
            "probabilities": tf.nn.softmax(scores / self._temperature),
            "fact_weights": tf.where(spans.lengths[..., 2:] >= 0, fact_weights, 0.0),
            "prediction": tf.argmax(scores, axis=1, output_type=tf.int32),
            "truncated": tf.minimum(tf.reduce_sum(self._featurizer.count_truncated(selected.spans), axis=1), 1),
        }

    def _score_options(self, spans: TokenSpans) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns scores `[B, O]` and fact weights `[B, O, K]`."""
        batch_size, option_count, width = tf.unstack(tf.shape(spans.lengths))
        # The unit of microbatching is a group of options, for which a bi-encoder encodes the question only once.
        group_size = 1
        if self._config.has_bi_encoder:
            max_tokens = tf.maximum(tf.reduce_max(self._featurizer.count_tokens(spans)), 1)
            group_size = tf.clip_by_value(self._token_budget // max_tokens, 1, option_count)
        padding = -option_count % group_size
        starts, lengths = (
            tf.reshape(tf.pad(values, [[0, 0], [0, padding], [0, 0]], constant_values=ABSENT), [-1, group_size, width])
            for values in (spans.starts, spans.lengths)
        )

        def score_groups(indices: tf.Tensor) -> tf.Tensor:
            group_spans = TokenSpans(spans.ids, tf.gather(starts, indices), tf.gather(lengths, indices))
            scores, fact_weights, _ = self.model(self._featurizer.create_batch(group_spans))
            if self._config.pooling == "none":
                fact_weights = tf.zeros([tf.size(indices), group_size, width - 2])
            return tf.concat([scores[..., None], fact_weights], axis=2)

        token_counts = tf.reduce_sum(self._featurizer.count_tokens(TokenSpans(spans.ids, starts, lengths)), axis=1)
        results = tf.fill([tf.size(token_counts), group_size, width - 1], MASK_VALUE)
        results = serving.map_microbatches(score_groups, token_counts, self._token_budget, results)
        results = tf.reshape(results, [batch_size, option_count + padding, width - 1])[:, :option_count]
        return results[..., 0], results[..., 1:]
