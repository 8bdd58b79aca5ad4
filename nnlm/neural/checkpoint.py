"""One safetensors file that holds all that a stopped run needs to go on, on any number of ranks."""

import json
from dataclasses import asdict

import safetensors.torch
import torch
from torch import Tensor

from nnlm.neural.course import Course
from nnlm.store.location import Location

Tensors = dict[str, Tensor]


def write_checkpoint(file: Location, course: Course, groups: dict[str, Tensors]) -> None:
    tensors = {f"{group}/{name}": t for group, named in groups.items() for name, t in named.items()}
    text = bytearray(json.dumps(asdict(course)).encode())
    tensors["course"] = torch.frombuffer(text, dtype=torch.uint8)
    file.write_bytes(safetensors.torch.save(tensors))


def read_checkpoint(file: Location) -> tuple[Course, dict[str, Tensors]]:
    tensors = safetensors.torch.load(file.read_bytes())
    course = Course(**json.loads(tensors.pop("course").numpy().tobytes()))
    groups: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor
    return course, groups
