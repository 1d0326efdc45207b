"""Reads a YAML file into a model, and names each mistake with its line.

No message repeats a value, since any of them might hold a password.
"""

import difflib
import re
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from pockmark.errors import UsageError

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]

_MAX_BYTES = 10**6
_MAX_VALUES = 10_000
_MAX_DEPTH = 8


def read_settings(path: Path, model: type[Model], context: dict[str, Any]) -> Model:
    lines: dict[Place, int] = {}
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise UsageError(f"{path} is over the limit of 1 MB for settings")
        return model.model_validate(
            _plain(yaml.compose(text, yaml.SafeLoader), lines), context=context
        )
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path} is not YAML: save it as plain UTF-8 text") from None
    except ValidationError as error:
        raise UsageError(f"{path}, {_explain(error, model, lines)}") from None


def _plain(root: yaml.Node | None, lines: dict[Place, int]) -> Any:
    """Scalars stay text, so that trial `007` is not 7 and `no` is not false."""
    values = count()

    def convert(node: yaml.Node, place: Place) -> Any:
        lines.setdefault(place, node.start_mark.line + 1)
        if next(values) > _MAX_VALUES or len(place) > _MAX_DEPTH:
            raise _mistake(node, "too many values, or nested too deeply")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value
        mapping = {}
        for key, value in node.value:
            if not isinstance(key.value, str) or not re.fullmatch(r"[\w <-]{1,40}", key.value):
                raise _mistake(key, "not a key: write `key: value`, with a space after the colon")
            if (*place, key.value) in lines:
                raise _mistake(key, f"{key.value} is set twice")
            lines[(*place, key.value)] = key.start_mark.line + 1
            if not value.tag.endswith(":null"):
                mapping[key.value] = convert(value, (*place, key.value))
        return mapping

    return {} if root is None else convert(root, ())


def _mistake(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _explain(error: ValidationError, model: type[BaseModel], lines: dict[Place, int]) -> str:
    # A misspelt key also leaves the right one missing, and is the better thing to hear of.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place = problem["loc"]
    line = next((lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in lines), 1)
    key = next((part for part in reversed(place) if isinstance(part, str)), None)
    owner = get_args(model.model_fields[str(place[0])].annotation)[0] if place[2:] else model
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(key).lower(), owner.model_fields, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"keys are {', '.join(owner.model_fields)}"
        return f"line {line}: unknown key {key!r}; {hint}"
    if problem["type"] == "missing":
        return f"line {line}: {key} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "expected lines of `key: value`"
    elif problem["type"] == "string_pattern_mismatch":
        message = f"expected {owner.model_fields[str(key)].description}"
    return f"line {line}: {key}: {message}" if key else f"line {line}: {message}"
