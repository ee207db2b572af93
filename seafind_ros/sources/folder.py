"""A folder of images, as the messages of an uncalibrated camera."""

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from seafind_ros.records import SECOND_NS
from seafind_ros.sources.messages import CAMERAS, COMPRESSED, Message, header

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")
FRAME_PERIOD_NS = SECOND_NS // 5  # files carry no stamps, so they are numbered at a camera's usual rate
CHANNEL = CAMERAS["left", COMPRESSED]


class Folder:
    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self.channels = {CHANNEL}
        self.frame_count = len(paths)
        self.ping_count = 0

    def messages(self) -> Iterator[tuple[int, Message]]:
        for number, path in enumerate(self._paths, 1):
            time_ns = number * FRAME_PERIOD_NS
            body = SimpleNamespace(
                header=header(time_ns, "camera"), format=path.suffix[1:].lower(), data=np.fromfile(path, np.uint8)
            )
            yield time_ns, Message(CHANNEL, body, path.name)
