"""The manual's page of settings and stages, made from their declarations."""

import json
from itertools import groupby
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from jobs.graph import STAGES
from nnlm.settings import Settings

OPENING = """\
# Settings

Settings come from one TOML file (`-c FILE`), and then from `--set key=value`, which takes a TOML \
value or a bare string. All are checked before any work, and an unknown key is an error that names \
the nearest one. A relative path in the file starts at the file's folder.

```toml
output = "out"

[input]
paths = ["corpus"]

[ngram]
order = 4
prune = [0, 0, 1]
```
"""


def page() -> str:
    lines = [OPENING]
    fields = Settings.fields_by_key()
    for section, keys in groupby(fields, lambda key: key.rpartition(".")[0]):
        lines += [
            f"## {section or 'Top level'}\n",
            "| key | default | meaning |",
            "| --- " * 3 + "|",
        ]
        lines += [*(_row(key, fields[key]) for key in keys), ""]
    lines += ["## Stages\n", "The names that `outputs` and `--only` take.\n"]
    lines += ["| stage | what it does | needs by default |", "| --- " * 3 + "|"]
    for name, stage in STAGES.items():
        lines.append(f"| `{name}` | {stage.summary} | {', '.join(stage.needed(Settings()))} |")
    return "\n".join(lines)


def _row(key: str, field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
    meaning = " ".join(str(field.description).split())
    kind = get_args(field.annotation)[0] if default is None else field.annotation
    if get_origin(kind) is Literal:
        meaning = f"One of {', '.join(f'`{name}`' for name in get_args(kind))}. {meaning}"
    return f"| `{key}` | {shown} | {meaning} |"
