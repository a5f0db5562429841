"""Whole jobs: settings in, stages called, results and a report out."""
