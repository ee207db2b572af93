"""A recorded message as this ROS install's own type."""

import re
from array import array
from importlib import import_module
from typing import Any

import numpy as np

from seafind_ros.nodes.inputs import message_type
from seafind_ros.sources.channels import Message


def as_ros(message: Message) -> Any:
    body = _copied(message.body, message_type(message.channel.type))
    if message.rectified:  # the topic's new name no longer says so
        body.d, body.k, body.r = [], body.p.reshape(3, 4)[:, :3].ravel(), np.eye(3).ravel()
        body.distortion_model = "plumb_bob"
    return body


def _copied(source: Any, kind: Any) -> Any:
    """Field by field, since the recording may be from another ROS release, with other fields."""
    target = kind()
    for name, field_type in target.get_fields_and_field_types().items():
        value = getattr(source, name, getattr(source, name.upper(), None))
        if value is None:
            continue
        if "/" in field_type:
            package, inner = re.findall(r"(\w+)/(\w+)", field_type)[0]  # alone, or in an array or sequence
            nested = getattr(import_module(f"{package}.msg"), inner)
            value = [_copied(item, nested) for item in value] if isinstance(value, list) else _copied(value, nested)
        elif isinstance(empty := getattr(target, name), array):
            # A list would be checked item by item.
            empty.frombytes(np.ascontiguousarray(value, empty.typecode).view(np.uint8).data)
            continue
        elif isinstance(empty, float):
            value = float(value)
        setattr(target, name, value)
    return target
