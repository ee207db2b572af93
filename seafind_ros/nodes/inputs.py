"""Subscriptions that follow their publishers' quality of service."""

from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from seafind_ros.msg import StaticTransforms
from seafind_ros.sources.messages import CAMERAS, COMPRESSED, IMAGE, MOUNTS, Channel, Message
from seafind_ros.sources.topics import is_rectified

IMAGE_DEPTH, OTHER_DEPTH = 8, 200
# A contacts node that was down catches up on this many frames: 13 minutes at 5 Hz.
SIGHTINGS_QOS = QoSProfile(depth=4000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def message_type(channel: Channel) -> Any:
    """None, if its package is not installed."""
    package, _, name = channel.type.split("/")
    if not find_spec(package):
        return StaticTransforms if channel == MOUNTS else None
    return getattr(import_module(f"{package}.msg"), name)


def qos(channel: Channel, *, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=IMAGE_DEPTH if channel.type in (IMAGE, COMPRESSED) else OTHER_DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched or channel == MOUNTS else DurabilityPolicy.VOLATILE,
    )


class Inputs:
    """Best effort loses most large images, but a reliable subscriber hears nothing from a best-effort driver."""

    def __init__(self, node: Node, channels: Iterable[Channel], receive: Callable[[Message], None]) -> None:
        self._node, self._channels, self._receive = (
            node,
            [channel for channel in channels if message_type(channel)],
            receive,
        )
        self._subscriptions: dict[Channel, tuple[QoSProfile, Any]] = {}
        self.match_publishers()

    def match_publishers(self) -> None:
        offers = {
            c: [info.qos_profile for info in self._node.get_publishers_info_by_topic(c.topic)] for c in self._channels
        }
        for channel, offered in offers.items():
            if channel.type == COMPRESSED and offers[CAMERAS[channel.side, IMAGE]]:
                self._drop(channel)  # a driver that offers both would compress each frame only for us
                continue
            reliable = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offered)
            latched = bool(offered) and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offered)
            wanted = qos(channel, reliable=reliable, latched=latched)
            if channel not in self._subscriptions or (offered and self._subscriptions[channel][0] != wanted):
                self._drop(channel)
                self._subscribe(channel, wanted)

    def close(self) -> None:
        for channel in self._channels:
            self._drop(channel)

    def _subscribe(self, channel: Channel, profile: QoSProfile) -> None:
        images = (CAMERAS[channel.side, kind].topic for kind in (IMAGE, COMPRESSED))
        rectified = any(is_rectified(self._node.resolve_topic_name(topic)) for topic in images)
        subscription = self._node.create_subscription(
            message_type(channel),
            channel.topic,
            lambda body: self._receive(Message(channel, body, rectified=rectified)),
            profile,
        )
        self._subscriptions[channel] = (profile, subscription)

    def _drop(self, channel: Channel) -> None:
        if channel in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(channel)[1])
