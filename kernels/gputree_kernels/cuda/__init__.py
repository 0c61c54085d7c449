"""Numba CUDA kernels on CuPy arrays, one file a stage."""
