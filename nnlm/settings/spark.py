"""The `spark` settings."""

import re
from typing import Any

from pydantic import Field, field_validator

from nnlm.settings.section import Place, Section

# Spark settings that hold a secret itself, unlike those that name a file or a Kubernetes secret.
_SECRET_KEY = re.compile(
    r"^(?!.*\.secret(?:s|KeyRef)\.).*"
    r"(?:secret|password|token|(?:secret|access|account|api|private)[._]?key(?:_id)?)$"
    r"|\.account\.key\.|\.client\.secret\.",
    re.IGNORECASE,
)


class SparkSettings(Section):
    master: str | None = None
    """Where Spark runs. By default on this machine's cores, or where spark-submit was told."""
    conf: dict[str, str | int | float | bool] = {}
    """Any of Spark's own settings, by its full name."""
    task_memory_mb: int = Field(default=1024, ge=1)
    """About the most memory that a task's data takes. A larger corpus makes more tasks."""
    partitions: int = Field(default=1, ge=1)
    """The fewest tasks into which counting is split. No table depends on it."""
    environment: Place | None = None
    """An archive from `nnlm pack`, for executors that do not have nnlm installed."""
    training_ranks: int = Field(default=0, ge=0)
    """Train in this many barrier tasks on the executors. With 0, train where the run started."""

    @field_validator("conf")
    @classmethod
    def _holds_no_secret(cls, conf: dict[str, Any]) -> dict[str, Any]:
        if secret := next(filter(_SECRET_KEY.search, conf), None):
            raise ValueError(
                f"{secret} would be stored with the run and shown in Prefect. "
                "Put it in spark-defaults.conf, in the folder that SPARK_CONF_DIR names"
            )
        return conf
