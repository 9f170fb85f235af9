"""Scores against labels, and what can be said of them without any."""
