"""Backbones, shared layers, and weights by name."""
