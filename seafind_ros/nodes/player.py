"""The player node: publishes a recorded dive on the product's topics, whatever its own were called."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from seafind_ros.core import settings
from seafind_ros.core.errors import MessageError, SettingsError
from seafind_ros.core.records import SECOND_NS, Mount, Record
from seafind_ros.nodes.base import parameter_values
from seafind_ros.nodes.copying import as_ros
from seafind_ros.nodes.encoding import encode
from seafind_ros.nodes.inputs import message_type
from seafind_ros.nodes.pacing import Pacer, create_publishers
from seafind_ros.sources.bag import Bag
from seafind_ros.sources.channels import ALTITUDE, DVL, FIX, ODOMETRY, PINGS, Channel, Dive, Stamped
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode

DISCOVERY_S = 1.0
OTHERS_WAIT_S = 5.0  # once one node is up; a sensor that none wants must not hold up the dive


def run(stop: Event) -> None:
    node = Node("player", automatically_declare_parameters_from_overrides=True)
    values = parameter_values(node)
    bag, rate, wait_for = values.pop("bag", ""), values.pop("rate", 1.0), values.pop("wait_for", [])
    if not bag or not isinstance(rate, int | float) or not rate > 0:
        raise SettingsError("the player needs bag, a dive's path, and a rate above 0")
    config = settings.parse(values)[0]
    dive = open_dive(Path(str(bag)).expanduser(), config)
    # What this ROS install has no type for is played as the product's usual messages.
    channels = {
        own for channel in dive.sources for own in ([channel] if message_type(channel.type) else _stand_ins(channel))
    }
    if wait_for:
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        _play_paced(node, dive, Pacer(node, executor, channels, wait_for, config, rate, stop), stop)
    else:
        _play_timed(node, dive, create_publishers(node, channels), rate, stop)
    if not stop.is_set():
        node.get_logger().info("the dive has ended")
    node.destroy_node()


def _play_paced(node: Node, dive: Dive, pacer: Pacer, stop: Event) -> None:
    pacer.start()
    _announce(node, dive)
    latest_ns: int | None = None
    for time_ns, message in _messages(dive, pacer.publishers, node.get_logger().warning):
        latest_ns = time_ns if latest_ns is None else latest_ns
        pacer.advance(time_ns - latest_ns)
        latest_ns = max(latest_ns, time_ns)
        if stop.is_set():
            return
        pacer.publish(message)
    pacer.finish()


def _play_timed(node: Node, dive: Dive, publishers: dict[Channel, Any], rate: float, stop: Event) -> None:
    _await_nodes(node, publishers, stop)
    _announce(node, dive)
    start: tuple[float, int] | None = None
    for time_ns, message in _messages(dive, publishers, node.get_logger().warning):
        body = as_ros(message)
        start = start or (time.monotonic(), time_ns)
        if stop.wait(start[0] + (time_ns - start[1]) / SECOND_NS / rate - time.monotonic()):
            return
        publishers[message.channel].publish(body)
    for publisher in publishers.values():
        publisher.wait_for_all_acked(Duration(seconds=2))


def _announce(node: Node, dive: Dive) -> None:
    bag = node.get_parameter("bag").value
    node.get_logger().info(f"playing {dive.frame_count} frames and {dive.ping_count} pings of {bag}")


def _messages(dive: Dive, publishers: dict[Channel, Any], report: Callable[[str], None]) -> Iterator[Stamped]:
    """A bag's own messages, where there is a type for them. Anything else is made from its records."""
    if not isinstance(dive, Bag):
        yield from _encoded(dive.records(report))
        return
    for time_ns, message in dive.messages():
        if message.channel in publishers:
            yield time_ns, message
        else:
            with suppress(MessageError):
                yield from ((time_ns, encode(record)) for record in decode(message))


def _encoded(records: Iterable[Record]) -> Iterator[Stamped]:
    """Mounts have no time of their own, so they go with the next record."""
    waiting = []
    for record in records:
        waiting.append(encode(record))
        if not isinstance(record, Mount):
            yield from ((record.stamp_ns, message) for message in waiting)
            waiting = []


def _await_nodes(node: Node, publishers: dict[Channel, Any], stop: Event) -> None:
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
    if channel.sensor == "sidescan":
        return (PINGS,)
    return (ALTITUDE,) if channel == DVL else (ODOMETRY, FIX, ALTITUDE)
