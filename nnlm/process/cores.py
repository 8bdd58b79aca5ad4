"""How many cores this process may use."""


def usable_cores() -> int:
    """Unlike Python's own counts, this heeds a container's quota, such as Docker's `--cpus`."""
    import joblib

    return joblib.cpu_count()
