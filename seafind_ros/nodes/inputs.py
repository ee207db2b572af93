"""Subscriptions that follow their publishers' type and quality of service."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from seafind_ros.msg import StaticTransforms
from seafind_ros.sources.channels import CAMERA_INFO, CAMERAS, COMPRESSED, IMAGE, MOUNTS, Channel, Message
from seafind_ros.sources.topics import is_rectified

IMAGE_DEPTH, OTHER_DEPTH = 8, 200
# A contacts node that was down catches up on this much: 13 minutes of frames at 5 Hz, and of swaths.
FRAMES_QOS, SWATHS_QOS, LATCHED = (
    QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL) for depth in (4000, 400, 1)
)


def message_type(name: str) -> Any:
    """None, if its package is not installed."""
    package, _, kind = name.split("/")
    if not find_spec(package):
        return StaticTransforms if name == MOUNTS.type else None
    return getattr(import_module(f"{package}.msg"), kind, None)


def qos(channel: Channel, *, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=IMAGE_DEPTH if channel.sensor == "camera" and channel.type != CAMERA_INFO else OTHER_DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched or channel == MOUNTS else DurabilityPolicy.VOLATILE,
    )


class Inputs:
    """Best effort loses most large images, but a reliable subscriber hears nothing from a best-effort driver."""

    def __init__(self, node: Node, channels: Iterable[Channel], receive: Callable[[Message], None]) -> None:
        self._node, self._receive, self._topics = node, receive, defaultdict[str, list[Channel]](list)
        for channel in channels:
            if message_type(channel.type):
                self._topics[channel.topic].append(channel)
        self._subscriptions: dict[str, tuple[tuple[Channel, QoSProfile], Any]] = {}
        self.match_publishers()

    def match_publishers(self) -> None:
        publishers = {topic: self._node.get_publishers_info_by_topic(topic) for topic in self._topics}
        for topic, channels in self._topics.items():
            channel = next(
                (c for c in channels for info in publishers[topic] if info.topic_type == c.type), channels[0]
            )
            if channel.type == COMPRESSED and publishers[CAMERAS[channel.side or "left", IMAGE].topic]:
                self._drop(topic)  # a driver that offers both would compress each frame only for us
                continue
            offered = [info.qos_profile for info in publishers[topic]]
            reliable = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offered)
            latched = bool(offered) and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offered)
            wanted = (channel, qos(channel, reliable=reliable, latched=latched))
            if topic not in self._subscriptions or (offered and self._subscriptions[topic][0] != wanted):
                self._drop(topic)
                self._subscriptions[topic] = (wanted, self._subscribe(*wanted))

    def close(self) -> None:
        for topic in self._topics:
            self._drop(topic)

    def _subscribe(self, channel: Channel, profile: QoSProfile) -> Any:
        images = (CAMERAS[channel.side or "left", kind].topic for kind in (IMAGE, COMPRESSED))
        rectified = any(is_rectified(self._node.resolve_topic_name(topic)) for topic in images)

        def with_info(body: Any, info: dict[str, int]) -> None:
            self._receive(Message(channel, body, rectified, info["received_timestamp"] or time.time_ns()))

        def without_info(body: Any) -> None:
            self._receive(Message(channel, body, rectified, time.time_ns()))

        # Humble does not say when a message arrived.
        callback = with_info if hasattr(Subscription, "CallbackType") else without_info
        return self._node.create_subscription(message_type(channel.type), channel.topic, callback, profile)

    def _drop(self, topic: str) -> None:
        if topic in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(topic)[1])
