"""What a folder's pictures say of themselves, in their names and their EXIF."""

from functools import cached_property
from pathlib import Path

from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.exif import Tags, read_tags
from seafind_ros.sources.times import spread_within_seconds, stamp_in_name

MAX_PICTURES_A_SECOND = 30  # more were exported together, and have the time of that

Stamps = dict[Path, int]


class OwnTags:
    """The files are opened only if their names do not say enough."""

    def __init__(self, images: list[Path], default_sigma_m: float) -> None:
        self._images = images
        self._default_sigma_m = default_sigma_m

    @cached_property
    def exif(self) -> dict[Path, Tags]:
        return {image: read_tags(image, self._default_sigma_m) for image in self._images}

    @cached_property
    def name_stamps_ns(self) -> Stamps:
        return {image: stamp_ns for image in self._images if (stamp_ns := stamp_in_name(image.name))}

    def clocks(self) -> list[Stamps]:
        """The names' and the EXIF's, which are never mixed. The one that tells more pictures apart comes first."""
        tagged_ns = {image: tags.stamp_ns for image, tags in self.exif.items() if tags.stamp_ns}
        clocks = sorted(filter(None, (self.name_stamps_ns, tagged_ns)), key=lambda clock: -len(set(clock.values())))
        return [dict(zip(clock, spread_within_seconds([*clock.values()]), strict=True)) for clock in clocks]

    def stamps_ns(self) -> Stamps:
        """Empty unless most pictures have a time, and no two have the same."""
        if len(set(self.name_stamps_ns.values())) == len(self._images):
            return self.name_stamps_ns
        stamps_ns = next(iter(self.clocks()), {})
        seconds = {stamp_ns // SECOND_NS for stamp_ns in stamps_ns.values()}
        are_distinct = len(set(stamps_ns.values())) == len(stamps_ns)
        if are_distinct and len(self._images) / 2 < len(stamps_ns) <= MAX_PICTURES_A_SECOND * len(seconds):
            return stamps_ns
        return {}
