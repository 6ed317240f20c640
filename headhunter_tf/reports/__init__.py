"""Task-independent output: tables, HTML reports, terminal text and plots. Imports no TensorFlow."""
