"""Whether this process can use a GPU, and what to do if it cannot."""

import os
import threading

INSTALL = (
    "Install the extra for your driver's CUDA version (see `nvidia-smi`): "
    "gputree[cuda13] or gputree[cuda12]."
)
OUT_OF_MEMORY = 2  # in both the driver and the runtime

_lock = threading.Lock()
_verdict: tuple[int, str | None] | None = None  # the process that probed, and what it found


class CudaUnavailableError(RuntimeError):
    """The `cuda` backend was asked for by name, and cannot run."""


def cuda_problem() -> str | None:
    """The reason that CUDA cannot be used, with its cure, or None if it can."""
    global _verdict
    if _verdict is None:
        with _lock:
            _verdict = _verdict or (os.getpid(), _probe())
    process, problem = _verdict
    if problem is None and process != os.getpid():
        return (
            "This process was forked after its parent had used the GPU. "
            "Start workers with the 'spawn' or 'forkserver' method."
        )
    return problem


def device_name() -> str:
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()


def is_out_of_memory(error: Exception) -> bool:
    """On the GPU: in CuPy's pool, or while CuPy or Numba makes a context or loads a kernel."""
    codes = getattr(error, "status", None), getattr(error, "code", None)
    return type(error).__name__ == "OutOfMemoryError" or OUT_OF_MEMORY in codes


def _probe() -> str | None:
    """Make real calls, because both libraries import well on a machine with no driver."""
    try:
        import cupy
    except (ImportError, OSError) as error:  # it also makes a folder in the home directory
        return f"CuPy cannot be imported ({_first_line(error)}). {INSTALL}"
    try:
        cupy.zeros(1).sum().item()
    except Exception as error:
        if is_out_of_memory(error):
            return None  # a full device is still a device, and each job reports what it needed
        return (
            f"No NVIDIA GPU answered ({_first_line(error)}). Check that `nvidia-smi` lists one, "
            "that CUDA_VISIBLE_DEVICES does not hide it, and that this process was not forked "
            "from one that had used it."
        )
    try:
        from gputree_kernels.cuda import compiler

        compiler.check()
    except Exception as error:
        if not is_out_of_memory(error):
            return f"numba-cuda cannot run kernels ({_first_line(error)}). {INSTALL}"
    return None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
