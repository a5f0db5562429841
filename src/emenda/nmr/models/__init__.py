"""Forward models: one module for each family of measurements."""
