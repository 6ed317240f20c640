"""Runs a serving signature in this process or on TF Serving."""
