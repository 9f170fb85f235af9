"""Fusion and metrics."""
