"""Reads corpus files into facts and passages."""
