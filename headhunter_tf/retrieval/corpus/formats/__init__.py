"""Converts each document format to blocks."""
