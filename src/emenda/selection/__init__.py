"""Blind selection: clustering, ranking and averaging of sampled frames."""
