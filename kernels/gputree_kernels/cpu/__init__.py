"""Numba kernels for the CPU, one file a stage."""
