"""The backends, and the choice among them."""

from .choice import NAMES, Work, available_backends, run
from .device import CudaUnavailableError, cuda_problem, device_name

__all__ = [
    "NAMES",
    "CudaUnavailableError",
    "Work",
    "available_backends",
    "cuda_problem",
    "device_name",
    "run",
]
