"""From a request's body to samples, within a budget of memory and without touching the disk."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from fastapi import Request, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from biochord.errors import InputError
from biochord.io import memory_budget
from biochord.service.files import read_files
from biochord.service.guards import LONGEST_NAME, Policy
from biochord.service.server.gate import Limits
from biochord.signals import Sample

_MOST_FILES = 100
# Linux keeps this folder in memory. It gets only links, so even a crash leaves no recording.
_FOLDER = "/dev/shm" if sys.platform == "linux" else None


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
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory("", "biochord-", _FOLDER))
            paths = [_place(one, Path(folder), n, stack) for n, one in enumerate(self.files)]
            try:
                with memory_budget(limits.memory):
                    samples = read_files(paths, policy.longest, **options)
            except InputError as error:
                refusal = str(error).replace(folder + os.sep, "")
            else:
                kept: list[Sample] = [{s: one[s] for s in sensors if s in one} for one in samples]
                limits.check(kept)
                return kept
        # Raised apart from its cause, whose frames may hold a file open or mapped.
        raise InputError(refusal)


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


def _place(upload: UploadFile, folder: Path, number: int, stack: ExitStack) -> Path:
    """Give an upload a path, since readers find a header's data beside it by name."""
    name = PureWindowsPath(upload.filename or "").name
    path = folder / (re.sub(r"[^ -~]|^\.", "_", name)[-100:].lstrip(".") or "_")
    if path.exists():
        path = folder / f"{number}-{path.name}"
    if sys.platform == "linux":
        stack.callback(os.close, held := os.memfd_create("upload"))
        path.symlink_to(f"/proc/self/fd/{held}")
    with upload.file, path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path
