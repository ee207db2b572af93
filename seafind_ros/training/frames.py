"""The frames of a dive that training uses."""

from collections.abc import Container
from pathlib import Path

import cv2

from seafind_ros.arrays import Array
from seafind_ros.camera.pictures import is_featureless
from seafind_ros.errors import DiveError, MessageError
from seafind_ros.records import Frame
from seafind_ros.settings import Settings
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode

MOST_FRAMES = 600


def site_name(path: Path, frames: list[Array]) -> str:
    return f"{'/'.join(path.resolve().parts[-2:])} ({len(frames)} frames)"


def read_frames(path: Path, longest_px: int, settings: Settings, without: Container[str] = ()) -> list[Array]:
    """Left frames that show something, spread evenly over the dive, at no more than the network's size."""
    dive = open_dive(path, settings)
    lefts = (message for _, message in dive.messages() if message.channel.is_left_image)
    pictures = []
    for index, message in enumerate(lefts):
        if index * MOST_FRAMES % dive.frame_count >= MOST_FRAMES or not isinstance(frame := decode(message)[0], Frame):
            continue
        if frame.name in without:
            continue
        try:
            pixels = frame.decode().pixels
        except MessageError as error:
            raise DiveError(f"{path}: frame {frame.name}: {error}") from None
        if not is_featureless(pixels):
            scale = min(longest_px / max(pixels.shape), 1)
            pictures.append(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    if not pictures:
        raise DiveError(f"{path} has no frame that shows seabed")
    return pictures
