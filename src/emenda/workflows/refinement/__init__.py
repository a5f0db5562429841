"""The stages of `refine`."""
