"""The base of every model."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Document(BaseModel):
    # A validator is built at its first use, which keeps the import fast.
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)
