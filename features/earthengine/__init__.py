"""The Earth Engine evaluator of a recipe, and the client that it talks through."""
