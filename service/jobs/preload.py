"""Imported by the forkserver after the handlers, to do once what each job would do.

Nothing here may compute: a child would inherit a thread pool without its threads.
"""

from algorithms.core.preloading import load_cached_kernels
from algorithms.core.threads import serial_blas
from service.logs import log

# Its first use searches the process for BLAS libraries.
with serial_blas():
    pass

try:
    load_cached_kernels()
except Exception:
    log.exception("kernels not preloaded; each job will load its own")
