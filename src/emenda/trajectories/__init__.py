"""Trajectory files, streamed as whole molecules in Å, and the features of their frames."""
