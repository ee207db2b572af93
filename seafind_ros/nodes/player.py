"""The player node: publishes a recorded dive on the product's topics, whatever its own were called."""

import re
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node

from seafind_ros import settings
from seafind_ros.errors import MessageError, SettingsError
from seafind_ros.nodes.base import parameter_values
from seafind_ros.nodes.inputs import message_type, qos
from seafind_ros.records import SECOND_NS, Altitude, Fix, Odometry, Ping
from seafind_ros.sources import made
from seafind_ros.sources.channels import ALTITUDE, DVL, FIX, ODOMETRY, PINGS, Channel, Message
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode

DISCOVERY_S = 1.0
OTHERS_WAIT_S = 5.0  # once one node is up; a sensor that none wants must not hold up the dive


def run(stop: Event) -> None:
    node = Node("player", automatically_declare_parameters_from_overrides=True)
    values = parameter_values(node)
    bag, rate = values.pop("bag", ""), values.pop("rate", 1.0)
    if not bag or not isinstance(rate, int | float) or not rate > 0:
        raise SettingsError("the player needs bag, a dive's path, and a rate above 0")
    dive = open_dive(Path(str(bag)).expanduser(), settings.parse(values)[0])
    # What this ROS install has no type for is played as the product's usual messages.
    channels = {
        own for channel in dive.sources for own in ([channel] if message_type(channel.type) else _stand_ins(channel))
    }
    publishers = {
        channel: node.create_publisher(message_type(channel.type), channel.topic, qos(channel)) for channel in channels
    }
    await_nodes(node, publishers, stop)

    node.get_logger().info(f"playing {dive.frame_count} frames and {dive.ping_count} pings of {bag}")
    start: tuple[float, int] | None = None
    for time_ns, message in dive.messages():
        played = [
            (own.channel, as_ros(own)) for own in ([message] if message.channel in publishers else _remade(message))
        ]
        start = start or (time.monotonic(), time_ns)
        if stop.wait(start[0] + (time_ns - start[1]) / SECOND_NS / rate - time.monotonic()):
            break
        for channel, body in played:
            publishers[channel].publish(body)
    else:
        for publisher in publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=2))
        node.get_logger().info("the dive has ended")
    node.destroy_node()


def await_nodes(node: Node, publishers: dict[Channel, Any], stop: Event) -> None:
    """The first frames may be the only ones that show an object, and they need their navigation."""
    node.get_logger().info("waiting for the nodes")
    sensors = [channel for channel in publishers if channel.is_left_image or channel.sensor == "sidescan"]
    needed = sensors + [channel for channel in publishers if channel.sensor == "navigation"]

    def heard(channel: Channel) -> bool:
        return publishers[channel].get_subscription_count() > 0

    while not any(map(heard, sensors)) and not stop.wait(0.1):
        pass
    deadline_s = time.monotonic() + OTHERS_WAIT_S
    while time.monotonic() < deadline_s and not stop.wait(0.1):
        if all(map(heard, needed)) and node.count_publishers("contacts"):
            break
    stop.wait(DISCOVERY_S)


def _stand_ins(channel: Channel) -> tuple[Channel, ...]:
    return (PINGS,) if channel.sensor == "sidescan" else (ALTITUDE,) if channel == DVL else (ODOMETRY, FIX, ALTITUDE)


def _remade(message: Message) -> Iterator[Message]:
    with suppress(MessageError):
        for record in decode(message):
            if isinstance(record, Odometry):
                yield made.odometry(
                    record.stamp_ns, record.position_m, record.quaternion, record.frame_id, record.body_frame_id
                )
            elif isinstance(record, Fix):
                yield made.fix(record.stamp_ns, record.latitude, record.longitude, record.sigma_m, record.frame_id)
            elif isinstance(record, Altitude):
                yield made.altitude(record.stamp_ns, record.range_m, record.frame_id)
            elif isinstance(record, Ping):
                samples = np.pad(record.samples, (record.first, 0))
                port, starboard = (samples, samples[:0]) if record.side == "left" else (samples[:0], samples)
                range_m, altitude_m = len(samples) * (record.step_m or 0.0), record.altitude_m or 0.0
                yield made.ping(record.stamp_ns, range_m, altitude_m, port, starboard, record.frame_id)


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
