"""A trained model on disk, as safetensors and JSON."""

from dataclasses import asdict

import safetensors.torch

from nnlm.neural.classic import ClassicNetwork
from nnlm.neural.gated import GatedNetwork
from nnlm.neural.network import Network
from nnlm.neural.shape import Shape
from nnlm.store.location import Location

WEIGHTS_NAME = "model.safetensors"
SHAPE_NAME = "model.json"


def build_network(shape: Shape, dropout: float = 0.0) -> Network:
    return (GatedNetwork if shape.preset == "default" else ClassicNetwork)(shape, dropout)


def save_network(network: Network, folder: Location) -> None:
    weights = network.state_dict()
    if network.shape.pair_rows:  # The largest table, and one that needs few digits.
        weights["pairs.weight"] = weights["pairs.weight"].half()
    (folder / WEIGHTS_NAME).write_bytes(safetensors.torch.save(weights))
    (folder / SHAPE_NAME).write_json(asdict(network.shape))


def load_shape(folder: Location) -> Shape:
    return Shape(**(folder / SHAPE_NAME).read_json())


def load_network(folder: Location) -> Network:
    network = build_network(load_shape(folder))
    network.load_state_dict(safetensors.torch.load((folder / WEIGHTS_NAME).read_bytes()))
    return network.eval()
