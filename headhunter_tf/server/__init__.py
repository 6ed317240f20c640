"""The HTTP server of `headhunter serve`: a thin layer over the Python API. No TensorFlow."""
