"""Which of a bag's topics feeds which input. Only a real ambiguity is put to the user."""

import re
from collections.abc import Mapping, Sequence

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SIDES
from seafind_ros.core.settings import TopicSettings
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    CAMERAS,
    COMPRESSED,
    CORRECTIONS,
    DVL,
    FIX,
    IMAGE,
    MOUNTS,
    PINGS,
    POSES,
    RAW_BOTH,
    RAW_SIDES,
    ROW_SIDES,
    SMARC,
    Channel,
)

_SONAR = re.compile(r"sonar|side_?scan|(?<![a-z])sss(?![a-z])", re.IGNORECASE)
_NOT_A_CAMERA = re.compile(f"depth|disparity|{_SONAR.pattern}", re.IGNORECASE)
_NOT_THE_VEHICLE = re.compile(r"goal|initialpose|set_?point|set_pose|waypoint", re.IGNORECASE)
_LEFT = re.compile(r"left|(?<![a-z])port", re.IGNORECASE)
_RIGHT = re.compile(r"right|(?<![a-z])(cam1|stbd|starboard)", re.IGNORECASE)


def is_rectified(image_topic: str) -> bool:
    return "image_rect" in image_topic


def assign(types: Mapping[str, str], settings: TopicSettings) -> dict[str, Channel]:
    """Give topics their channels, from each topic's message type."""
    chosen = _sonars(types, settings)
    chosen |= _cameras({topic: kind for topic, kind in types.items() if topic not in chosen}, settings)
    if not chosen:
        found = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(types.items())) or "none"
        raise DiveError(f"no camera or sidescan topic with messages; topics found: {found}")
    for channels in (POSES, (FIX,), (ALTITUDE, DVL)):
        chosen |= _navigation(channels, types, settings)
    for topic, kind in types.items():
        if kind == MOUNTS.type and topic.endswith("tf_static"):
            chosen[topic] = MOUNTS
        elif kind == MOUNTS.type and topic.rpartition("/")[2] == "tf":
            chosen[topic] = CORRECTIONS
    return chosen


def _navigation(channels: Sequence[Channel], types: Mapping[str, str], settings: TopicSettings) -> dict[str, Channel]:
    """One topic for an input, of the first of its types that the bag has."""
    name = channels[0].topic
    fitting = {topic: channel for channel in channels for topic, kind in types.items() if kind == channel.type}
    candidates = {topic: channel for topic, channel in fitting.items() if not _NOT_THE_VEHICLE.search(topic)}
    best = next(iter(candidates.values()), None)
    likely = [topic for topic, channel in candidates.items() if channel == best]
    topic = _choose(name, getattr(settings, name), likely, list(fitting), name)
    return {topic: fitting[topic]} if topic else {}


def _cameras(types: Mapping[str, str], settings: TopicSettings) -> dict[str, Channel]:
    images = [topic for topic, kind in types.items() if kind in (IMAGE, COMPRESSED)]
    # One camera often publishes several forms of a frame. Take the one nearest to the sensor.
    forms = sorted(images, key=lambda topic: ("image_raw" not in topic, is_rectified(topic), len(topic)), reverse=True)
    cameras = sorted({_camera(topic): topic for topic in forms if not _NOT_A_CAMERA.search(topic)}.values())
    lefts = [topic for topic in cameras if not _RIGHT.search(topic)] or cameras
    if (left := _choose("left", settings.left, lefts, images, "stereo/left/image_raw")) is None:
        return {}
    rights = [topic for topic in cameras if topic != left and _RIGHT.search(topic) and _rig(topic) == _rig(left)]
    right = _choose("right", settings.right, rights, images, "stereo/right/image_raw")

    chosen, infos = {}, [topic for topic, kind in types.items() if kind == CAMERA_INFO]
    for side, image in zip(SIDES, (left, right), strict=True):
        if image:
            chosen[image] = CAMERAS[side, types[image]]
            own = [topic for topic in infos if _camera(topic) == _camera(image) or len(infos) == len(cameras) == 1]
            chosen |= dict.fromkeys(own[:1], CAMERAS[side, CAMERA_INFO])
    return chosen


def _sonars(types: Mapping[str, str], settings: TopicSettings) -> dict[str, Channel]:
    possible = [topic for topic, kind in types.items() if kind in (PINGS.type, SMARC.type, RAW_BOTH.type, IMAGE)]
    channels = {topic: _sonar_channel(topic, types[topic]) for topic in possible}
    named = [_choose("sidescan", name.strip(), [], possible, "") for name in settings.sidescan.split(",") if name]
    chosen = {topic: channels[topic] for topic in filter(None, named or _likely_sonars(channels))}
    if len(chosen) > 1 and sorted(one.topic for one in chosen.values()) != [side.topic for side in RAW_SIDES]:
        raise DiveError(f"several topics fit: {', '.join(chosen)}; choose with --set topics.sidescan=TOPIC[,TOPIC]")
    return chosen


def _sonar_channel(topic: str, kind: str) -> Channel:
    for channel in (PINGS, SMARC):
        if kind == channel.type:
            return channel
    port, starboard = ROW_SIDES if kind == IMAGE else RAW_SIDES
    if _RIGHT.search(topic):
        return starboard
    if _LEFT.search(topic) or kind == IMAGE:
        return port
    return RAW_BOTH


def _likely_sonars(channels: Mapping[str, Channel]) -> list[str]:
    typed = [topic for topic, channel in channels.items() if channel.type != IMAGE]
    images = [topic for topic in channels if topic not in typed and _SONAR.search(topic)]
    # A multibeam publishes the same type as a sidescan that sends both sides at once.
    sidescans = [topic for topic in typed if channels[topic] != RAW_BOTH or "side" in topic.lower()]
    return sidescans or [topic for topic in images if _LEFT.search(topic) or _RIGHT.search(topic)] or typed


def _camera(topic: str) -> str:
    """A camera's topic less its usual last parts."""
    return re.sub(r"[/_]?(image(_raw|_color|_mono|_rect)*|camera_info)?(/compressed)?$", "", topic, count=1)


def _rig(topic: str) -> str:
    return re.sub(r"left|right|cam[01]|port|stbd|starboard", "", _camera(topic).lower())


def _choose(setting: str, wanted: str, likely: list[str], possible: list[str], usual: str) -> str | None:
    if wanted:
        for topic in possible:
            if topic.strip("/") == wanted.strip("/"):
                return topic
        raise DiveError(f"topics.{setting} is {wanted}, but the candidates are: {', '.join(possible) or 'none'}")
    likely = [topic for topic in likely if f"/{topic}".removesuffix("/compressed").endswith(f"/{usual}")] or likely
    if len(likely) > 1:
        raise DiveError(f"several topics fit: {', '.join(likely)}; choose one with --set topics.{setting}=TOPIC")
    return likely[0] if likely else None
