"""What every section of the settings shares. Each section lives beside the code that it steers."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from nnlm.errors import NnlmError

# The marker tells the loader which values to resolve against the settings file's folder.
PLACE_MARKER = "a path or URI"
# A form's field, or a copied line, adds a line end that nobody sees.
_OneLine = BeforeValidator(lambda value: value.strip("\r\n") if isinstance(value, str) else value)
Place = Annotated[str, Field(min_length=1), _OneLine, PLACE_MARKER]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Places = Annotated[list[Place], OneOrMore]
Names = Annotated[
    list[str],
    BeforeValidator(
        lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
    ),
]


class Section(BaseModel):
    """Strictly typed settings. A field's docstring is its help text and its line in the manual."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def checked(cls, values: dict[str, Any], *, prefix: str = "") -> Self:
        """Validate, and turn every fault into one message that names its key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fields = cls.fields_by_key(prefix)
            faults = [_explain(fault, prefix, fields) for fault in error.errors()]
            lines = [fault for _, fault in faults]
            for key in (key for key, _ in faults if key in fields):
                lines.append(f"{key}: {' '.join(str(fields[key].description).split())}")
            raise NnlmError("\n".join(dict.fromkeys(lines))) from None

    @classmethod
    def fields_by_key(cls, prefix: str = "") -> dict[str, FieldInfo]:
        """Every setting by its dotted key."""
        fields = {}
        for name, field in cls.model_fields.items():
            key = f"{prefix}.{name}" if prefix else name
            if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
                fields.update(field.annotation.fields_by_key(key))
            else:
                fields[key] = field
        return fields


def holds_places(annotation: Any) -> bool:
    """Whether a setting of this type names files or folders."""
    return annotation is PLACE_MARKER or any(map(holds_places, get_args(annotation)))


def _explain(fault: Mapping[str, Any], prefix: str, known: Collection[str]) -> tuple[str, str]:
    """The key, and what is wrong with it."""
    key, given = (
        ".".join(str(part) for part in (prefix, *fault["loc"]) if part != ""),
        fault["input"],
    )
    if fault["type"] == "extra_forbidden":
        key += f".{next(iter(given))}" if isinstance(given, dict) and given else ""
        return key, _unknown(key, known)
    # Pydantic goes on to name a list's item, or the member of a union that it tried.
    key = next((each for each in known if key.startswith(f"{each}.")), key)
    if fault["type"] == "value_error":
        return key, f"Setting {key}: {fault['ctx']['error']}."
    advice = {
        "list_type": f" On the command line, put it in quotes: --set '{key}=[…, …]'.",
        "bool_type": " Write true or false.",
    }.get(fault["type"], "")
    wanted = fault["msg"].lower().replace("a valid list", "a list")
    return key, f"Setting {key}: {wanted}, but is {given!r}.{advice}"


def _unknown(key: str, known: Collection[str]) -> str:
    misplaced = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = get_close_matches(key, misplaced or known, n=1, cutoff=0 if misplaced else 0.6)
    advice = f"Did you mean {nearest[0]}?" if nearest else "`nnlm settings` lists them all."
    return f"Unknown setting {key}. {advice}"
