"""Run folders, atomic files, executors and progress."""
