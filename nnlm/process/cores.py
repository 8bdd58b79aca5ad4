"""How many cores this process may use, and a way to use them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def usable_cores() -> int:
    """Unlike Python's own counts, this heeds a container's quota, such as Docker's `--cpus`."""
    import joblib

    return joblib.cpu_count()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """For work that lets go of the interpreter's lock. By default each core gets a thread."""
    with ThreadPoolExecutor(threads or usable_cores()) as pool:
        return list(pool.map(function, items))
