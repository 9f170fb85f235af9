"""From folders and lists to batches of snippets."""
