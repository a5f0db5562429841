"""Experiments that guide a refinement: a cryo-EM map, and measurements such as NMR data, SAXS and cross-links."""
