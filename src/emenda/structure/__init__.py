"""Reading, writing, matching and comparing protein structures."""
