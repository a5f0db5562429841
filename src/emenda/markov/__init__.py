"""States, reversible estimators, augmented Markov models, uncertainty and kinetics: arrays in, arrays out."""
