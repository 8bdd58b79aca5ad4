"""A trained model on disk, as safetensors and JSON, and starting a new one from it."""

from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc
import safetensors.torch
import torch

from nnlm.errors import NnlmError
from nnlm.neural.network import Network, build_network
from nnlm.neural.plan import Shape
from nnlm.store.location import Location

WEIGHTS_NAME = "model.safetensors"
SHAPE_NAME = "model.json"


def save_network(network: Network, folder: Location) -> None:
    (folder / WEIGHTS_NAME).write_bytes(safetensors.torch.save(network.state_dict()))
    (folder / SHAPE_NAME).write_json(asdict(network.shape))


def load_shape(folder: Location) -> Shape:
    return Shape(**(folder / SHAPE_NAME).read_json())


def load_network(folder: Location) -> Network:
    network = build_network(load_shape(folder))
    network.load_state_dict(safetensors.torch.load((folder / WEIGHTS_NAME).read_bytes()))
    return network.eval()


@torch.no_grad()
def warm_start(network: Network, tokens: pa.Array, earlier: Network, its_tokens: pa.Array) -> int:
    """Take over the dense layers, and the rows of the words that both know. Returns how many."""
    new, old = asdict(network.shape), asdict(earlier.shape)
    changed = [
        f"model.{key}={old[key]}" for key in old if key != "vocab_size" and old[key] != new[key]
    ]
    if changed:
        raise NnlmError(
            "train.warm_start names a model of another shape. "
            f"Set {', '.join(changed)} to match it, or leave train.warm_start out."
        )
    places = torch.tensor(pc.index_in(tokens, its_tokens).fill_null(-1).to_numpy())
    shared = places >= 0
    weights = earlier.state_dict()
    for name, table in network.tables().items():
        table.weight[shared] = weights[f"{name}.weight"][places[shared]]
    for name, weight in network.named_parameters():
        weight.copy_(weights[name])
    return int(shared.sum())
