"""The TF Serving client. No TensorFlow."""
