"""Whole frames at full resolution, read again from the dives' recordings."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np

from seafind_ros.camera.pictures import jpeg, thumbnails
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, MessageError, SeafindError
from seafind_ros.core.limits import MAX_PIXELS
from seafind_ros.core.records import WORKING_PX, Frame
from seafind_ros.review.ledger import BoxPx, Contents, Recording
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.images import ImageFile

QUALITY = 95
HOW_TO_FIND = "say where it is with --dive"

FrameName = tuple[str, str]  # the dive's id, and the frame's name


class Frames:
    """A bag cannot be read out of order. So each recording is read once, in the background, for the wanted frames."""

    def __init__(self, wanted: Iterable[FrameName], scratch: Path) -> None:
        self._files = {name: Future[ImageFile]() for name in wanted}
        self._scratch = scratch
        self.stopping = Event()

    def is_ready(self, name: FrameName, wait_s: float) -> bool:
        return not wait([self._file(name)], wait_s).not_done

    def pixels(self, name: FrameName) -> Array:
        return self._file(name).result()(MAX_PIXELS).pixels

    def is_own_file(self, name: FrameName) -> bool:
        """Whether the user has it as an image, and not only inside a recording."""
        return self._file(name).result().path.parent != self._scratch

    def thumbnail(self, name: FrameName, box_px: BoxPx) -> bytes:
        """At the scale at which the detector cuts its own, which training relies on."""
        picture = self._file(name).result()(WORKING_PX)
        low, high = (np.reshape(box_px, (2, 2)) / picture.size_px).clip(0, 1)
        if ((high - low) * picture.size_px).min() < 1:
            raise DiveError(f"the box is empty, or lies outside frame {name[1]}")
        return thumbnails(picture.pixels, np.zeros(picture.pixels.shape[:2], np.float32), low, high)[0]

    def read(self, recordings: Mapping[str, Recording]) -> None:
        faults = {}
        try:
            for dive in {dive for dive, _ in self._files} & recordings.keys():
                try:
                    self._read(dive, recordings[dive])
                except (SeafindError, OSError) as error:
                    faults[dive] = f"the recording cannot be read ({error}): {HOW_TO_FIND}"
        finally:
            for (dive, name), file in self._files.items():
                if not file.done():
                    file.set_exception(DiveError(faults.get(dive, f"the recording has no frame {name}")))

    def _read(self, dive: str, recording: Recording) -> None:
        if recording.path is None:
            raise DiveError("the results do not name it")
        waiting = {name for own, name in self._files if own == dive}
        for record in open_dive(recording.path, recording.settings).records(lambda _fault: None):
            if self.stopping.is_set() or not waiting:
                return
            if isinstance(record, Frame) and record.side == "left" and record.name in waiting:
                waiting.remove(record.name)
                file = self._files[dive, record.name]
                try:
                    file.set_result(self._as_file(record, f"{id(file)}.jpg"))
                except MessageError as error:
                    file.set_exception(error)

    def _as_file(self, frame: Frame, name: str) -> ImageFile:
        if isinstance(frame.decode, ImageFile):
            return frame.decode
        (self._scratch / name).write_bytes(jpeg(frame.decode(MAX_PIXELS).pixels, QUALITY))
        return ImageFile(self._scratch / name, "jpeg")

    def _file(self, name: FrameName) -> Future[ImageFile]:
        if name not in self._files:
            raise DiveError(f"frame {name[1]} is not among those to review")
        return self._files[name]


def frames_to_review(contents: Contents) -> set[FrameName]:
    boxed = {(dive, frame) for card in contents.cards for dive, frame, *_ in card.get("boxes", ())}
    return boxed | {(dive, frame) for view in contents.views for dive, frame in view.get("near_frames", ())}


@contextmanager
def reading_frames(recordings: Mapping[str, Recording], wanted: Iterable[FrameName]) -> Iterator[Frames]:
    with TemporaryDirectory(prefix="seafind-frames-") as scratch:
        frames = Frames(wanted, Path(scratch))
        reader = Thread(target=frames.read, args=(recordings,))
        reader.start()
        try:
            yield frames
        finally:
            frames.stopping.set()
            reader.join()
