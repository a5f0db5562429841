"""Real-space refinement: a model is fitted into a map, and what still fits poorly is built again."""
