"""Parallel continuous simulated tempering, with no engine: the walk, the mean energy and exchange."""
