"""Cryo-EM maps: reading them, their resolution, docking a model in one, and how well a model fits."""
