"""Evaluate, compare and select machine-learning models."""
