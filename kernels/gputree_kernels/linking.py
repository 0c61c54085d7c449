"""Two Numba pipelines that keep the wait before a first fit short.

Numba optimises every function and emits its code, and does both again inside each of its callers.
With stages that call stages, that takes ten times as long as it has to. Here a function stays as
LLVM IR until the kernel that uses it is optimised, once.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OUR_SYMBOLS = f"_ZN{len(__package__)}{__package__}"


class _LinkOnlyLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no code to hold an environment

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), "gputree")


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """One pass that copies no code: the loops that matter are written in lanes already."""
        for function in self._final_module.functions:
            is_ours = function.name.startswith(_OUR_SYMBOLS) and not function.is_declaration
            if is_ours and b"alwaysinline" not in b"".join(function.attributes):
                function.add_function_attribute("noinline")
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class KernelCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "gputree")
        self.state.library.enable_object_caching()
