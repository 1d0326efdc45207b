"""Reads what a request carries, up to a limit."""

from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError

from pockmark.errors import UsageError
from pockmark.schema.manifest import first_problem

MAX_JSON_MEGABYTES = 20

Fields = TypeVar("Fields", bound=BaseModel)


async def read_body(request: Request, megabytes: int) -> bytes:
    refusal = HTTPException(413, f"the file is over the limit of {megabytes} MB")
    if int(request.headers.get("content-length", 0)) > megabytes * 10**6:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > megabytes * 10**6:
            raise refusal
    return bytes(body)


async def read_fields(request: Request, kind: type[Fields]) -> Fields:
    try:
        return kind.model_validate_json(await read_body(request, MAX_JSON_MEGABYTES))
    except ValidationError as error:
        raise UsageError(first_problem(error)) from error
