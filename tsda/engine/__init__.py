"""The papers' one training loop."""
