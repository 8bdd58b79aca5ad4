"""The file that tells every rank what to train. It holds places, never data or credentials."""

from pydantic import BaseModel

from nnlm.settings.models import ModelSettings, TrainSettings
from nnlm.store.location import Location

# Where ranks meet, as a `torch.distributed` URL, if not at MASTER_ADDR and MASTER_PORT.
RENDEZVOUS_VARIABLE = "NNLM_RENDEZVOUS"


class Job(BaseModel):
    model: ModelSettings
    train: TrainSettings
    vocab: Location
    """The vocabulary's Parquet file."""
    windows: Location
    shards: dict[str, dict[str, list[int]]]
    """By split and by file in `windows`, the number of targets in each row group."""
    folder: Location
    """Gets the trained model."""
    scratch: Location
    """Gets the checkpoint and the outcome."""
    warm_model: Location | None = None
    """The folder of a trained model to start from."""
    warm_vocab: Location | None = None

    @property
    def tokens(self) -> int:
        """The targets of one epoch."""
        return sum(map(sum, self.shards["train"].values()))

    @property
    def checkpoint(self) -> Location:
        return self.scratch / "checkpoint.safetensors"

    @property
    def outcome(self) -> Location:
        """The facts of the training, written once the model is whole."""
        return self.scratch / "outcome.json"

    def post(self, file: Location) -> None:
        """Write it for the ranks, and clear away the outcome of an earlier attempt."""
        self.outcome.remove()
        file.write_bytes(self.model_dump_json().encode())
