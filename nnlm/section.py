"""What every section of the settings shares. Each section lives beside the code that it steers."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

# The marker tells the loader which values to resolve against the settings file's folder.
Place = Annotated[str, Field(min_length=1, json_schema_extra={"place": True})]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Places = Annotated[list[Place], OneOrMore]


class Section(BaseModel):
    """Strictly typed settings. A field's docstring is its help text and its line in the manual."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
