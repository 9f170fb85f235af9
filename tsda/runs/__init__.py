"""A run's folder: its lock, checkpoint, findings, verdict and report."""
