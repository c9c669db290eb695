"""The types of an `mcpServers` entry's fields. Imported on first use, as pydantic is slow to load."""

import json
import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


def _convert_scalar(value: object) -> object:
    """Other clients accept numbers and booleans where text is expected."""
    return json.dumps(value) if isinstance(value, int | float) else value


def _check_encodable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("contains NUL or a lone surrogate")
    return text


type _Text = Annotated[str, AfterValidator(_check_encodable)]
type _Scalar = Annotated[_Text, BeforeValidator(_convert_scalar)]


class EntryFields(BaseModel):
    """A field's `description` completes the error message "It should be …"."""

    model_config = ConfigDict(strict=True)

    command: _Text = Field(default="", description="the name of a program")
    args: list[_Scalar] = Field(default=[], description="a list of texts")
    env: dict[_Text, _Scalar] = Field(default={}, description="names with texts")
    cwd: _Text = Field(default="", description="a folder")
    url: _Text = Field(default="", description="an address")
    server_url: _Text = Field(default="", alias="serverUrl", description="an address")
    headers: dict[_Text, _Scalar] = Field(default={}, description="names with texts")
    disabled: bool = Field(default=False, description="true or false")
    disabled_tools: list[_Scalar] = Field(default=[], alias="disabledTools", description="a list of names")

    @classmethod
    def parse(cls, entry: dict[str, object]) -> Self:
        """Raise a `ValueError` that names the first invalid key, and never quotes its value, which may be secret."""
        try:
            return cls.model_validate({key: value for key, value in entry.items() if value is not None})
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            descriptions = {field.alias or name: field.description for name, field in cls.model_fields.items()}
            raise ValueError(f'has a wrong "{key}". It should be {descriptions[key]}.') from None
