"""The GOAP-form statistical potential and its training."""
