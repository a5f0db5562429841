"""The terms of both reports, for a simulator who has not read the papers behind them."""

TERMS = {
    "χ²": "The mean of (predicted − measured)² / σ² over the measurements. Near 1, they agree within their errors; "
    "at 4, they miss by twice their errors.",
    "σ": "The error of a measurement, with that of its forward model. Deviations are counted in σ: chance alone puts "
    "one in twenty beyond 2σ.",
    "θ": "The trust in the simulation. The fit minimises half the summed squared deviations, plus θ times the relative "
    "entropy of the weights. A large θ changes nothing, and a small one fits the noise too.",
    "RMS": "The root mean square of predicted less measured, in the data's own unit.",
    "Q": "The RMS deviation of RDCs, divided by the RMS of the measured ones. Good ensembles reach 0.2 or less.",
    "held-out": "Data given to --validate. They are predicted but never fitted, so they test the correction.",
    "cross-validation": "Fitting part of the data and predicting the rest, in turn, to see which θ predicts best. "
    "Held-out data take no part in it.",
    "kept": "How much of the simulation still counts: exp(−relative entropy) of the new weights from the old, which "
    "is also called φ. 100% is no change. Under 10%, the result rests on a small part of the simulation.",
    "effective frames": "The number of equally weighted frames that would give averages as precise: 1 / Σ weight².",
    "out of reach": "A measured value outside the range that the simulation predicts, so that no weights can match it. "
    "It is pointed out only if the prediction is 2σ off or more.",
    "forward model": "The formula or program that predicts a measurement from coordinates, such as a Karplus curve.",
    "Bayes factor": "How many times likelier the held-out data are with the correction than without. It allows for "
    "each model's uncertainty, so its sign can differ from that of a small change in χ². Its logarithm is given: 3 is "
    "20 to 1. It is left out where both models miss by far.",
    "Lagrange multiplier": "How hard the fit pulls on one measurement. Times the spread of that quantity in the "
    "simulation, it is a shift in energy.",
    "95% interval": "The range that finite sampling and the measurements' errors allow. It cannot allow for a "
    "conformation that was never sampled.",
    "nats": "The unit of a natural logarithm of probability. One nat is a factor of 2.7.",
    "kT": "The thermal energy, 2.5 kJ/mol at room temperature. One kT changes a population 2.7-fold.",
    "SHA-256": "A fingerprint of a file's content, to tell later whether it is the same file.",
    **{
        f"{bonds}J": f"The scalar coupling in NMR across {words}. It depends on the dihedral angles near them."
        for bonds, words in (("¹", "one bond"), ("²", "two bonds"), ("³", "three bonds"))
    },
    "RDC": "Residual dipolar coupling. In NMR, it reports the direction of a bond in a weakly aligned molecule.",
    "NOE": "Nuclear Overhauser effect. In NMR, it gives the distance between two protons, averaged as r⁻⁶.",
    "PRE": "Paramagnetic relaxation enhancement. A spin label weakens the NMR peaks of protons within about 25 Å: "
    "I(para) / I(dia) is near 0 beside the label, and 1 far from it. Γ₂ is the added rate of relaxation.",
    "S²": "The order parameter of a bond: 1 if it is rigid, and 0 if it turns freely.",
    "cross-correlated relaxation": "A rate in NMR that reports the angle between two bonds.",
    "SAXS": "Small-angle X-ray scattering. The intensity I against the scattering vector q reports size and shape.",
    "Kratky plot": "q² · I(q) against q. A folded protein gives a bell, and a disordered chain a plateau or a rise.",
    "DEER": "Double electron-electron resonance, which gives the distribution P(r) of the distance between two spin "
    "labels.",
    "FRET": "Förster resonance energy transfer. Its efficiency falls from 1 to 0 as two dyes move apart.",
    "cross-link": "Two residues that a reagent has joined, so that they must at times lie within its reach.",
    "Rg": "The radius of gyration: the RMS distance of the atoms from their centre.",
    "Rh": "The hydrodynamic radius: that of a sphere which diffuses as fast as the molecule.",
}
