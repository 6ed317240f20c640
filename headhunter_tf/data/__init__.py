"""Question types, their file formats, and public datasets. Does not import TensorFlow."""
