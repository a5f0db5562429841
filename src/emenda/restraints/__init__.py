"""Contact maps and the parameters of the restraints, with no engine."""
