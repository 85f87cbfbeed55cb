"""The local evaluator of a recipe, and its kernels."""
