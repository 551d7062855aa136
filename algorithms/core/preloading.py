"""Load compiled kernels before their first call, in a process that others will be forked from."""

import sys

from numba.core.registry import CPUDispatcher, cpu_target


def load_cached_kernels() -> None:
    """Start Numba, and load the cached forms of the imported kernels. Nothing compiles or runs."""
    cpu_target.target_context.refresh()
    codegen = cpu_target.target_context.codegen()
    modules = [module for name, module in sys.modules.items() if name.startswith("algorithms.")]
    found = (value for module in modules for value in vars(module).values())
    for kernel in {value for value in found if isinstance(value, CPUDispatcher)}:
        if not kernel.stats.cache_path:
            continue
        # Numba has no public way to list a cache. A key also names the processor it was made for.
        for key in kernel._cache._cache_file._load_index():
            if key == kernel._cache._index_key(key[0], codegen):
                kernel.compile(key[0])
