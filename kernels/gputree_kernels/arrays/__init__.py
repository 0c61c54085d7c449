"""Array programs that run on NumPy and CuPy alike; `xp` is the module in use."""
