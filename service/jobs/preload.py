"""The forkserver's first import, which does once what each job would do.

Nothing here may compute: a child would inherit a thread pool without its threads.
"""

import gc

from service.logs import log


def _load_library() -> None:
    from algorithms.core.preloading import load_cached_kernels
    from algorithms.core.threads import serial_blas

    # Its first use searches the process for BLAS libraries.
    with serial_blas():
        pass
    load_cached_kernels()


# What is loaded stays, so collections would only walk it again and again.
gc.disable()
try:
    _load_library()
except Exception:
    log.exception("kernels not preloaded; each job will load its own")
gc.freeze()
gc.enable()
