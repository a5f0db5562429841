"""What the terms in the report of a refinement mean."""

_PAPER = (
    "“Refining protein structures using enhanced sampling techniques with restraints derived from an "
    "ensemble-based model”"
)

_STRUCTURES = {
    "native": "The experimental structure that was given with --native. It only scores the result.",
    "ensemble": "The other predictions of the same molecule, which are the evidence for how to correct the start.",
    "member": "One prediction in the ensemble.",
    "consensus": "The shape that agrees best with the predictions, when each is weighted by how far it can be trusted.",
    "Cα": "The central carbon atom of an amino acid. Together they trace the backbone.",
    "RMSD": "Root-mean-square deviation: the typical distance between matching atoms. 0 Å means identical.",
    "Cα RMSD": "The typical distance between matching backbone (Cα) atoms of two structures. 0 Å means identical.",
    "ligand RMSD": "How far the ligands lie from their places in the native. Under 2 Å counts as the right pose.",
    "GDT_TS": "From 0 to 100: the mean percentage of Cα atoms that lie within 1, 2, 4 and 8 Å of their places in the "
    "native. Above 90 is about as good as an experiment, and under 50 much is wrong.",
    "GDT_HA": "As GDT_TS, but stricter: within 0.5, 1, 2 and 4 Å.",
    "lDDT": "From 0 to 1: the share of the native's short distances, within 15 Å, that a model reproduces.",
    "TM-score": "From 0 to 1: how alike two folds are. Above 0.5 they are the same fold.",
    "DockQ": "From 0 to 1: how nearly the chains meet as in the native. Above 0.23 is acceptable, and 0.8 is high.",
    "pLDDT": "A prediction program's own confidence in each residue, from 0 to 100.",
    "confidence": "From 0 to 100: how accurate a residue is likely to be, on the scale of AlphaFold's pLDDT. Above 90 "
    "is very good, and under 50 the residue may be anywhere.",
    "statistical potential": "A score of how much a structure's contacts resemble those in known proteins. Lower is "
    "better, and only models of one molecule can be compared.",
    "faults of geometry": "Clashes, bad bonds, bent rings, inverted centres and new cis peptides, counted together.",
}

_EXPERIMENTS = {
    "correlation": "Up to 1: how alike the map and the model's own density are. Under 0.4, the map hardly supports it.",
    "Q-score": "Up to 1: how sharply the map shows each atom. About 0.6 is usual at 3 Å, and 0.4 at 4 Å.",
    "half map": "A map made from half of the particles. A fit to one can be tested against the other.",
    "held-out": "Given with --validate. Such data are predicted but never fitted, and so are a fair test.",
    "Q factor": "The RMS miss as a share of the RMS measurement. Under 0.25 is good for RDCs.",
    "χ²": "The mean squared miss, in units of the measurements' errors. About 1 means agreement within error.",
    "RMS": "Root mean square: the typical size of the misses, in the measurements' own unit.",
    "RDC": "Residual dipolar coupling: an NMR measurement of the direction of a bond.",
    "NOE": "Nuclear Overhauser effect: an NMR measurement of a short distance between hydrogens.",
    "J coupling": "An NMR measurement of a torsion angle.",
    "SAXS": "Small-angle X-ray scattering, which measures overall size and shape in solution.",
    "PRE": "Paramagnetic relaxation enhancement: an NMR measurement of distances from a spin label.",
    "DEER": "Double electron-electron resonance, which measures the distance between two spin labels.",
    "FRET": "Förster resonance energy transfer, which measures the distance between two dyes.",
    "cross-link": "Two residues that a chemical linker joined. It is unmet if they lie further apart than its reach.",
}

_SIMULATION = {
    "protocol quick": "Refinement toward the ensemble's consensus, a map or data, with no simulation in water.",
    "protocol explicit": "The quick protocol, followed by simulation in water that is heated and cooled in turn.",
    "protocol paper": f"Simulation in water, exactly as published in {_PAPER}.",
    "the paper": f"{_PAPER}, which published the method that Emenda uses in water.",
    "restraint": "Gentle forces that draw pairs of atoms toward the distances which the evidence favours.",
    "SBM": "Structure-based model: a restraint toward the contacts of one structure.",
    "EBM": "Ensemble-based model: a restraint that lets each contact take any distance that the ensemble shows.",
    "weighted EBM": "Ensemble-based model: a restraint that lets each contact take any distance that the ensemble "
    "shows. It is weighted in that trusted predictions count for more.",
    "force field": "The physical model of the forces between atoms that the simulation uses.",
    "each copy": "Several copies of the simulation run side by side, and each is heated and cooled in turn.",
    "crossing": "One passage of a copy from one end of the range of temperatures to the other.",
    "window": "A part of the range of temperatures. Each copy keeps to one, until it exchanges it with another copy.",
    "cluster": "A group of similar frames of the simulation.",
    "ns/day": "Nanoseconds simulated in a day of computing.",
}

TERMS = _STRUCTURES | _EXPERIMENTS | _SIMULATION
