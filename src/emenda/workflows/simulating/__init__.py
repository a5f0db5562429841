"""The stages of `simulate`."""
