"""One video file: when it starts, and its frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import cv2
from av.container import InputContainer

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import MAX_PIXELS
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources import times
from seafind_ros.sources.keyframes import THUMBNAIL_PX, VideoFrame
from seafind_ros.sources.names import printable

USUAL_RATE_HZ = 25  # of a file that states none
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf"  # and so no playlist, which could name other files or hosts


@dataclass(frozen=True)
class Clip:
    path: Path
    size_px: tuple[int, int]
    period_ns: int
    duration_ns: int  # 0 if the file does not say
    stated_start_ns: int | None

    @classmethod
    def of(cls, path: Path) -> "Clip":
        with _opened(path) as container:
            stream = container.streams.video[0]
            size_px = (stream.codec_context.width, stream.codec_context.height)
            if size_px[0] * size_px[1] > MAX_PIXELS:
                raise DiveError(f"{printable(path)} has frames over the limit of {MAX_PIXELS:,} pixels")
            tagged_ns = times.stamp_in_text(container.metadata.get("creation_time", ""), "%Y-%m-%d")
            # The picture's own length is best, since the sound may run on.
            duration_s = (stream.duration or 0) * (stream.time_base or 0) or (container.duration or 0) / av.time_base
            return cls(
                path=path,
                size_px=size_px,
                period_ns=round(SECOND_NS / (stream.average_rate or USUAL_RATE_HZ)),
                duration_ns=round(duration_s * SECOND_NS),
                stated_start_ns=times.stamp_in_name(path.name) or tagged_ns,
            )

    def frames(self, start_ns: int, name: str, remarks: list[str]) -> Iterator[VideoFrame]:
        """Each is named by its time into the file, which a player can seek to."""
        first_ns = None
        elapsed_ns = -self.period_ns
        for frame in self._decoded(remarks):
            own_ns = None if frame.time is None else round(frame.time * SECOND_NS)
            if first_ns is None:
                first_ns = own_ns or 0
            if own_ns is not None and own_ns - first_ns > elapsed_ns:
                elapsed_ns = own_ns - first_ns
            else:
                elapsed_ns += self.period_ns
            thumbnail = frame.reformat(*THUMBNAIL_PX, "gray", interpolation="AREA").to_ndarray()
            frame_name = f"{name}@{elapsed_ns / SECOND_NS:.3f}"
            yield VideoFrame(start_ns + elapsed_ns, frame_name, thumbnail, partial(_pixels, frame))
        read_s, stated_s = (elapsed_ns + self.period_ns) / SECOND_NS, self.duration_ns / SECOND_NS
        if read_s < stated_s - 1:
            remarks.append(f"{name} is cut short: {read_s:.0f} s of its {stated_s:.0f} s could be read")

    def _decoded(self, remarks: list[str]) -> Iterator[av.VideoFrame]:
        damaged = 0
        with _opened(self.path) as container:
            for packet in container.demux(container.streams.video[0]):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    damaged += 1
                    continue
                for frame in frames:
                    if frame.is_corrupt:  # its patched blocks would look like objects
                        damaged += 1
                    elif isinstance(frame, av.VideoFrame):
                        yield frame
        if damaged:
            remarks.append(f"{printable(self.path.name)}: damaged frames were skipped: {damaged}")


def _pixels(frame: av.VideoFrame) -> Array:
    pixels = frame.to_ndarray(format="bgr24")
    if frame.interlaced_frame:  # its two fields show different moments, so one serves
        return cv2.resize(pixels[::2], (frame.width, frame.height))
    return pixels


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": CONTAINERS}
    try:
        with av.open(str(path.resolve()), "r", container_options=options) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise DiveError(f"{printable(path)} holds no picture that can be decoded")
            yield container
    except av.FFmpegError as error:
        raise DiveError(
            f"{printable(path)} cannot be read as a video ({error.strerror}). "
            "An MP4 or MOV that a power loss cut off has no index, and must be repaired first"
        ) from None
