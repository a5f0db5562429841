"""Cryo-EM maps: reading them, and how well a model fits one."""
