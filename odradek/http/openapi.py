"""`GET /openapi.json`, derived from the same types that decode the requests."""

import inspect
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from odradek.commands.base import Command, path_of, result_type
from odradek.http import health, metrics
from odradek.http.commands import is_wait
from odradek.http.replies import Problem, json_reply
from odradek.http.site import Site
from odradek.testkit.control.registry import known_commands

Json = dict[str, Any]


async def mount(site: Site) -> None:
    async def openapi(_: Request) -> Response:
        return json_reply(description())

    site.add("GET", "/openapi.json", openapi)


@cache
def description() -> Json:
    shapes = sorted(known_commands().values(), key=path_of)
    types = [Problem, health.Health, *shapes, *map(result_type, shapes)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    problem, status, *rest = schemas
    paths: Json = {
        health.PATH: {
            "get": {
                "operationId": "health",
                "security": [],
                "responses": {
                    "200": _content("A broker serves clients.", status),
                    "503": _content("No broker does.", status),
                },
            }
        },
        metrics.PATH: {
            "get": {
                "operationId": "metrics",
                "responses": {"200": {"description": "For Prometheus.", "content": {"text/plain": {}}}},
            }
        },
    }
    for shape, body, result in zip(shapes, rest, rest[len(shapes) :], strict=False):
        paths[path_of(shape)] = {"post": _operation(shape, body, result, problem)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Odradek", "version": version("odradek"), "description": "Commands on a running cluster."},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(shape: type[Command[Any]], body: Json, result: Json, problem: Json) -> Json:
    name = shape.__name__
    responses = {"200": _content("Done.", result), "4XX": _content("Not done.", problem)}
    if is_wait(shape):
        responses["504"] = _content("The time is up. The error says what was seen instead.", problem)
    operation = {
        "operationId": name[0].lower() + name[1:],
        "x-test-control": shape.test_control,
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
        "responses": responses,
    }
    if shape.__doc__:
        operation["description"] = inspect.cleandoc(shape.__doc__)
    return operation


def _content(meaning: str, schema: Json) -> Json:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}
