import pytest
import tensorflow as tf

from headhunter_tf.exporting.session import find_unsupported_ops


@pytest.mark.slow
def test_python_and_xla_ops_are_unsupported(tmp_path):
    compiled = tf.function(lambda value: value + 1, jit_compile=True)
    root = tf.Module()
    root.run = tf.function(lambda: tf.py_function(abs, [compiled(tf.ones([]))], tf.float32), input_signature=[])
    tf.saved_model.save(root, tmp_path)
    assert find_unsupported_ops(str(tmp_path)) == ["EagerPyFunc", "PartitionedCall"]
