"""Single-threaded BLAS: these matrices are small, and results must not depend on the core count."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, as a context manager or a decorator."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield
