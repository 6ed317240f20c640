"""Stateless dropout, so that a resumed or recomputed step drops the same units."""

import tensorflow as tf


def apply_dropout(values: tf.Tensor, rate: float, seed: tf.Tensor | None, seed_offset: int) -> tf.Tensor:
    """Drops a fraction `rate` of `values`, rounded to a multiple of 1/256. Without a `seed` `[2]` it does nothing.

    `seed_offset` must differ between the calls that share a seed.
    """
    threshold = round(rate * 256)
    if seed is None or not threshold:
        return values
    # Random number generation dominates the cost, so each 32-bit number provides four random bytes.
    count = tf.size(values)
    numbers = tf.random.stateless_uniform([(count + 3) // 4], tf.add(seed, [seed_offset, 0]), None, None, tf.int32)
    random_bytes = tf.reshape(tf.reshape(tf.bitcast(numbers, tf.uint8), [-1])[:count], tf.shape(values))
    return values * (tf.cast(random_bytes >= threshold, values.dtype) * (256 / (256 - threshold)))
