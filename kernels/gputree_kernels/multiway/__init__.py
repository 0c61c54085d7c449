"""What ID3 and C4.5 share on every backend: array layouts, formulas and pruning."""
