"""Videos and stored clips on disk."""
