import pytest
import torch


@pytest.fixture(autouse=True)
def one_seeded_thread():
    """On tensors this small, threads would spend their time waiting for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
