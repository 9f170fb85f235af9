"""What Python callers and the commands both use."""
