"""Figures and HTML, made from results alone."""
