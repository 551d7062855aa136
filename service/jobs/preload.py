"""Imported by the forkserver after the handlers, to load the kernels once for all jobs.

Nothing here may compute: a child would inherit a thread pool without its threads.
"""

from algorithms.core.preloading import load_cached_kernels
from service.logs import log

try:
    load_cached_kernels()
except Exception:
    log.exception("kernels not preloaded; each job will load its own")
