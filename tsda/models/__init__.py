"""Networks and their weights; a model of named members, and its file."""
