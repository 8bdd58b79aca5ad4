import pytest
import torch


@pytest.fixture(autouse=True)
def one_seeded_thread():
    """The tensors here are tiny, and threads that wait for each other would take most of the time."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
