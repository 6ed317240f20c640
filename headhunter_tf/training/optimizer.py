"""Model Garden's AdamW, with linear warm-up and decay."""

import tensorflow as tf
import tf_keras
from official.modeling.optimization import legacy_adamw, lr_schedule

from headhunter_tf.config.training import OptimizerSettings


def create_optimizer(
    settings: OptimizerSettings, step_count: int, variables: list[tf.Variable], scale_loss: bool
) -> tf_keras.optimizers.legacy.Optimizer:
    """Creates the slots too, so that a checkpoint can be restored before the first step. It does not clip."""
    warmup_steps = int(settings.warmup * step_count)
    schedule = lr_schedule.PolynomialDecayWithOffset(
        offset=warmup_steps,
        initial_learning_rate=settings.learning_rate,
        decay_steps=max(step_count - warmup_steps, 1),
        end_learning_rate=0.0,
    )
    optimizer = legacy_adamw.AdamWeightDecay(
        lr_schedule.LinearWarmup(schedule, warmup_steps, warmup_learning_rate=0.0) if warmup_steps else schedule,
        epsilon=settings.adam_epsilon,
        weight_decay_rate=settings.weight_decay,
        exclude_from_weight_decay=["/bias", "/scale"],
        gradient_clip_norm=0.0,
    )
    optimizer._create_all_weights(variables)
    return tf_keras.mixed_precision.LossScaleOptimizer(optimizer) if scale_loss else optimizer
