"""Repair and relaxation of models, force-field systems, and dynamics on OpenMM or on Emenda's own CPU engine."""
