# The default recipe: docs/recipes.md.
_base_ = ["quick.py"]
