"""Judged evaluation of a retrieval-augmented application."""
