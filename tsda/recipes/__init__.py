"""The maths of our own recipes: from features to heads. No files, and no devices."""
