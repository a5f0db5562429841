"""NMR data: readers, and forward models that work on plain coordinate arrays."""
