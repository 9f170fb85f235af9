"""The maths of our own recipes: self-training on frozen features, and the guard."""
