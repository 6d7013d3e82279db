"""From a request's body to samples, within a budget of memory and without touching the disk."""

import sys
from collections.abc import Collection
from typing import Any, Self

from fastapi import Request, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from biochord.errors import InputError
from biochord.service.guards import LONGEST_NAME, Policy
from biochord.service.reading_workers import Job, read_apart
from biochord.service.server.gate import Limits
from biochord.signals import Sample

_MOST_FILES = 100


class _Parser(MultiPartParser):
    spool_max_size = sys.maxsize  # Starlette would move a file over 1 MB to the disk.


class Upload(BaseModel, extra="forbid"):
    """Files in any format that `biochord.read` knows, with its options for all of them."""

    files: list[UploadFile] = Field(min_length=1, max_length=_MOST_FILES)
    modality: str | None = None
    rate: float | None = None
    unit: str | None = None
    channels: str | None = Field(default=None, description="Separated by |.")
    start: float | None = None
    stop: float | None = None

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """The form, for a route's `openapi_extra`."""
        content = {"multipart/form-data": {"schema": cls.model_json_schema()}}
        return {"requestBody": {"required": True, "content": content}}

    @classmethod
    async def of(cls, request: Request) -> Self:
        """The form that a request holds."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise InputError("Send the files as multipart/form-data.")
        parser = _Parser(request.headers, request.stream(), max_files=_MOST_FILES, max_fields=50)
        try:
            form = await parser.parse()
            fields = {name: value for name, value in form.items() if value != ""}
            return cls.model_validate(fields | {"files": form.getlist("files")})
        except ValidationError as error:
            raise RequestValidationError(error.errors(include_input=False)) from None
        except (MultiPartException, ClientDisconnect) as error:
            raise InputError(f"The form is damaged or cut short. {error}".strip()) from None

    def read(self, sensors: Collection[str], policy: Policy, limits: Limits) -> list[Sample]:
        """The samples, with only these sensors."""
        options = self.model_dump(include=set(Upload.model_fields) - {"files"})
        files = [(one.filename or "", one.file.read()) for one in self.files]
        job = Job(files, options | {"longest": policy.longest}, limits.memory, limits.reading)
        samples = read_apart(job)
        kept: list[Sample] = [{s: one[s] for s in sensors if s in one} for one in samples]
        limits.check(kept)
        return kept


class Enrolling(Upload):
    """The samples of an enrolment."""

    overwrite: bool = Field(default=False, description="Replace the templates of someone enrolled.")
    add: bool = Field(default=False, description="Add to them.")


class Claim(Upload):
    """A sample, and the device that the person wants to use."""

    device: str = Field(min_length=1, max_length=LONGEST_NAME)
    visitor: str = Field(
        default="",
        max_length=LONGEST_NAME,
        description="A site's label for this visitor. Failures then slow them, and not the site.",
    )
    extend: bool = Field(default=False, description='Answer "more" instead of rejecting early.')
    attempt: str = Field(default="", max_length=LONGEST_NAME, description="The try to continue.")
