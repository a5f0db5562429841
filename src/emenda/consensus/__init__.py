"""The quick protocol: what an ensemble of predictions says, weighed and turned into models with no solvent."""
