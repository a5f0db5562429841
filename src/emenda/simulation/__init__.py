"""Everything that touches OpenMM: repair, systems, forces, stepping and relaxation."""
