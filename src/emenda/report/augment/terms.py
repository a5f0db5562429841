"""The terms of Markov models, for a simulator who has not read the papers behind them."""

from emenda.report.ensembles import terms

TERMS = terms.TERMS | {
    "MSM": "Markov state model. The frames are clustered into states, and the jumps between them are counted. That "
    "gives populations and rates, from the simulation alone.",
    "AMM": "Augmented Markov model: the MSM with its populations changed as little as agreement with the data needs, "
    "and with the rates that follow.",
    "lag": "The time step of a Markov model: jumps are counted between frames this far apart.",
    "Markovian": "Having no memory: where the molecule goes next depends only on its present state. The model's rates "
    "hold only if that is so at its lag.",
    "timescale": "The time in which one process relaxes toward equilibrium by a factor of e.",
    "implied timescale": "A timescale of a model that is built at some lag. Where the model is Markovian, it does not "
    "change with the lag.",
    "Chapman-Kolmogorov test": "Whether the model, stepped forward many lags, predicts what the trajectories really "
    "did over that time.",
    "metastable state": "A group of states that interconvert quickly and are left rarely: a long-lived conformation. "
    "A is the most populated in the MSM.",
    "PCCA+": "The method that groups states into metastable ones, by the model's slowest processes.",
    "dropped state": "A state that runs entered but never left, or left but never entered. Its population cannot be "
    "estimated, so it gets none.",
    "passage time": "The mean time to arrive in one metastable state for the first time, starting from another.",
    "pathway": "A route through the metastable states, with its share of all the transitions between its two ends.",
    "TIC": "Time-lagged independent component: a sum of dihedrals or distances, chosen to change as slowly as "
    "possible. TIC 1 is the slowest.",
    "Jensen-Shannon divergence": "How much two sets of populations differ: 0 if they are equal, and 0.69 if they do "
    "not overlap.",
    "relaxation dispersion": "In NMR, exchange between conformations speeds relaxation, and a strong spin lock (R1ρ) "
    "or fast pulses (CPMG) suppress that. The curve reports the rates of exchange, so it tests the kinetics.",
}
