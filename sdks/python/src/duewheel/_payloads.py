import dataclasses
import inspect
import typing
from collections.abc import Callable
from typing import Any

from ._errors import InvalidPayload

# What JSON may have for a dataclass's field of each type. A field of any other type is not checked.
JSON_TYPES: dict[object, tuple[type, ...]] = {
    str: (str,),
    int: (int,),
    float: (int, float),
    bool: (bool,),
    list: (list,),
    dict: (dict,),
}


def annotated_payload(handler: Callable[..., object]) -> Callable[..., object] | None:
    """The dataclass or Pydantic model in the handler's annotation, as in `job: Job[Email]`."""
    try:
        [job, *_] = inspect.signature(handler, eval_str=True).parameters.values()
        [kind] = typing.get_args(job.annotation)
    except (NameError, ValueError):
        return None
    is_model = dataclasses.is_dataclass(kind) or hasattr(kind, "model_validate")
    return kind if is_model and isinstance(kind, type) else None


def parsed(kind: Any, payload: Any) -> object:
    try:
        if hasattr(kind, "model_validate"):
            return kind.model_validate(payload)
        return _checked(kind, payload, "it") if dataclasses.is_dataclass(kind) else kind(payload)
    except Exception as error:
        raise InvalidPayload(f"the payload is invalid: {error}") from error


def _checked(kind: Any, value: Any, name: str) -> object:
    is_dataclass = dataclasses.is_dataclass(kind)
    allowed = (dict,) if is_dataclass else JSON_TYPES.get(typing.get_origin(kind) or kind)
    if allowed and type(value) not in allowed:
        raise TypeError(f"{name} should be a {allowed[-1].__name__}, and is a {type(value).__name__}")
    if not is_dataclass:
        return value
    # Fields that a newer producer has added are ignored.
    hints = typing.get_type_hints(kind)
    given = [each.name for each in dataclasses.fields(kind) if each.name in value]
    return kind(**{each: _checked(hints[each], value[each], each) for each in given})
