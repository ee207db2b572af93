"""When and where each of a folder's pictures was taken, from the best source that the folder holds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import Settings
from seafind_ros.sources import overlap
from seafind_ros.sources.acfr import StereoPose
from seafind_ros.sources.geotiff import virtual_camera
from seafind_ros.sources.lenses import Intrinsics
from seafind_ros.sources.names import beside, check_one_image_each, fitting_names, listed, named_file, usual_pattern
from seafind_ros.sources.navigation_table import NavigationTable, TimedPose
from seafind_ros.sources.own_tags import OwnTags
from seafind_ros.sources.poses import Pose
from seafind_ros.sources.table import MissingColumnsError, Row

TABLE_SUFFIXES = (".csv", ".tsv")
RESULT_TABLES = ("detections.csv", "contacts.csv")
SAMPLED_PICTURES = 9  # that show whether a folder's pictures are georeferenced
CHOOSE = "choose with --set navigation.table=FILE"


@dataclass(frozen=True)
class Geotags:
    source: str = ""  # empty if there is no navigation
    poses: Mapping[Path, Pose] = field(default_factory=dict)
    track: Sequence[TimedPose] = ()  # where navigation goes by time, and not by picture
    stamps_ns: Mapping[Path, int] = field(default_factory=dict)
    intrinsics: Mapping[Path, Intrinsics] = field(default_factory=dict)  # of georeferenced frames
    is_of_camera: bool = False  # whether the poses are the camera's own, so that no mount is needed


class Geotagger:
    def __init__(self, root: Path, images: list[Path], settings: Settings) -> None:
        self._root = root
        self._images = images
        self._settings = settings.navigation
        self._offset_ns = settings.clocks.camera_ns
        self._own = OwnTags(images, settings.navigation.fix_sigma_m)
        self._refusals: list[DiveError] = []  # of tables that look like navigation. They count only if nothing fits.
        self.unused: list[str] = []  # tables, each with the reason
        self.remarks: list[str] = []

    def from_acfr(self, path: Path, stereo_poses: list[StereoPose]) -> Geotags:
        fitting = fitting_names([own.left_name for own in stereo_poses], self._images)
        if not fitting:
            raise DiveError(f"{path.name} names none of the images, such as {self._images[0].name}")
        check_one_image_each(fitting, [f"{path}: {own.left_name}" for own in stereo_poses])
        poses = {image: stereo_poses[indices[-1]].pose for image, indices in fitting.items()}
        stamps_ns = {image: stereo_poses[indices[-1]].stamp_ns for image, indices in fitting.items()}
        return Geotags(path.name, poses, stamps_ns=self._own.name_stamps_ns | stamps_ns, is_of_camera=True)

    def from_files(self, files: list[Path]) -> Geotags:
        """A table beside the pictures is best, then one in another subfolder, then the pictures' own tags."""
        if self._settings.table:
            found = self._from_tables([self._named_table()])
        else:
            paths = tables_among(files)
            near = beside(paths, self._images)
            found = (
                self._from_tables(self._with_navigation(near))
                or self._from_tables(self._with_navigation([path for path in paths if path not in near]))
                or self._from_geotiffs()
                or self._from_exif()
            )
        if found:
            self.unused += dict.fromkeys(map(str, self._refusals))
            return found
        if self._refusals:
            raise self._refusals[0]
        self.remarks += [f"there is no navigation in {name}" for name in self.unused]
        return Geotags(stamps_ns=_if_in_order(self._own.stamps_ns()))

    def over_times(self, files: list[Path], stamps_ns: list[int]) -> Geotags:
        """For a video, which only a table by time can place."""
        tables = [self._named_table()] if self._settings.table else self._with_navigation(tables_among(files))
        untimed = [listed([table.path], self._root) for table in tables if not table.has_times]
        if untimed and self._settings.table:
            raise DiveError(f"{untimed[0]} has no time column, which a video needs")
        self.unused += [f"{name}, which has no time column" for name in untimed]
        tracks = self._tracks([table for table in tables if table.has_times])
        if found := self._track_over(tracks, stamps_ns):
            return found
        for path, track in tracks.items():
            overlap.check_overlap(listed([path], self._root), _span_ns(track), stamps_ns, self._offset_ns)
        if self._refusals:
            raise self._refusals[0]
        self.remarks += [f"there is no navigation in {name}" for name in self.unused]
        return Geotags()

    def _named_table(self) -> NavigationTable:
        table = NavigationTable(named_file(self._settings.table, self._root, "navigation.table"), self._settings)
        table.check_heading()
        return table

    def _with_navigation(self, paths: list[Path]) -> list[NavigationTable]:
        """A CTD's log, a list of stations and a file of labels may have positions too, but they have no heading."""
        tables = []
        for path in paths:
            name = listed([path], self._root)
            try:
                table = NavigationTable(path, self._settings)
            except MissingColumnsError:
                self.unused.append(f"{name}, which has no columns for frame or time, latitude and longitude")
            except OSError as error:
                self.unused.append(f"{name}, which cannot be read: {error.strerror}")
            else:
                if "heading" in table.columns:
                    tables.append(table)
                elif table.only_lacks_heading(self._images):
                    with self._refusable():
                        table.check_heading()
                else:
                    self.unused.append(f"{name}, which has no heading column")
        return tables

    @contextmanager
    def _refusable(self) -> Iterator[None]:
        try:
            yield
        except DiveError as error:
            self._refusals.append(error)

    def _from_tables(self, tables: list[NavigationTable]) -> Geotags | None:
        by_name = self._by_name([table for table in tables if "frame" in table.columns])
        return by_name or self._by_time([table for table in tables if table.has_times])

    def _by_name(self, tables: list[NavigationTable]) -> Geotags | None:
        """Several tables may each name some of the pictures, as with a table for each leg."""
        owners: dict[Path, Path] = {}  # the table that names each picture
        poses: dict[Path, Pose] = {}
        stamps_ns: dict[Path, int] = {}
        for table in tables:
            if not (rows := self._named_rows(table)):
                continue
            if shared := rows.keys() & owners.keys():
                rivals = listed([owners[min(shared)], table.path], self._root)
                raise DiveError(f"several navigation files fit: {rivals}; {CHOOSE}")
            owners |= dict.fromkeys(rows, table.path)
            poses |= {image: pose for image, pose in zip(rows, table.poses([*rows.values()]), strict=True) if pose}
            with suppress(DiveError):  # names say enough, whatever a spreadsheet has made of the times
                stated_ns = zip(rows, table.stamps_ns([*rows.values()]), strict=True)
                stamps_ns |= {image: stamp_ns for image, stamp_ns in stated_ns if stamp_ns}
        if not owners:
            return None
        if not stamps_ns.keys() >= poses.keys() or len(set(stamps_ns.values())) < len(stamps_ns):
            # Nothing says that a picture which the table leaves out was taken along its track.
            stamps_ns = {image: stamp_ns for image, stamp_ns in self._own.stamps_ns().items() if image in poses}
        return Geotags(listed(list(dict.fromkeys(owners.values())), self._root), poses, stamps_ns=stamps_ns)

    def _named_rows(self, table: NavigationTable) -> dict[Path, Row]:
        # A table that was found among some of the pictures is about those.
        own = [image for image in self._images if image.is_relative_to(table.path.parent)]
        images = own if own and not self._settings.table else self._images
        if not (rows := table.named_rows(images)):
            self._refusals.append(DiveError(f"{table.path} names none of the images, such as {images[0].name}"))
        return rows

    def _tracks(self, tables: list[NavigationTable]) -> dict[Path, list[TimedPose]]:
        tracks = {}
        for table in tables:
            with self._refusable():
                tracks[table.path] = table.track()
        return tracks

    def _track_over(self, tracks: Mapping[Path, list[TimedPose]], stamps_ns: list[int]) -> Geotags | None:
        if not (paths := self._overlapping(tracks, stamps_ns)):
            return None
        source = listed(paths, self._root)
        track = [timed for path in paths for timed in tracks[path]]
        overlap.check_overlap(source, _span_ns(track), stamps_ns, self._offset_ns)
        return Geotags(source, track=track)

    def _by_time(self, tables: list[NavigationTable]) -> Geotags | None:
        if not (tracks := self._tracks(tables)):
            return None
        clocks = self._own.clocks()
        for stamps_ns in clocks:
            if found := self._track_over(tracks, [*stamps_ns.values()]):
                return replace(found, stamps_ns=stamps_ns)
        path, track = next(iter(tracks.items()))
        with self._refusable():
            if not clocks:
                raise DiveError(f"{path} goes by time, but the images' names and EXIF hold none: add a column of names")
            overlap.check_overlap(listed([path], self._root), _span_ns(track), [*clocks[0].values()], self._offset_ns)
        return None

    def _overlapping(self, tracks: Mapping[Path, list[TimedPose]], stamps_ns: list[int]) -> list[Path]:
        """The tables that take in some of these times. One may follow another, but two may not cover one time."""
        spans_ns = {path: _span_ns(track) for path, track in tracks.items()}
        paths = [path for path in tracks if overlap.share_within(stamps_ns, spans_ns[path], self._offset_ns)]
        paths.sort(key=spans_ns.__getitem__)
        for earlier, later in pairwise(paths):
            if spans_ns[later][0] < spans_ns[earlier][1]:
                raise DiveError(f"several navigation files fit: {listed([earlier, later], self._root)}; {CHOOSE}")
        return paths

    def _from_geotiffs(self) -> Geotags | None:
        sigma_m = self._settings.fix_sigma_m
        sample = self._images[:: len(self._images) // SAMPLED_PICTURES + 1]
        if 2 * sum(bool(virtual_camera(image, sigma_m)) for image in sample) < len(sample):
            return None
        cameras = {image: camera for image in self._images if (camera := virtual_camera(image, sigma_m))}
        self.remarks.append("GeoTIFF frames state no depth, so their seabed is put at 0 m")
        return Geotags(
            source="the GeoTIFF tags",
            poses={image: camera.pose for image, camera in cameras.items()},
            stamps_ns={image: stamp_ns for image, stamp_ns in self._own.stamps_ns().items() if image in cameras},
            intrinsics={image: camera.intrinsics for image, camera in cameras.items()},
            is_of_camera=True,
        )

    def _from_exif(self) -> Geotags | None:
        if unoriented := [image for image, tags in self._own.exif.items() if tags.has_position and not tags.pose]:
            self.remarks.append(
                f"the EXIF of {listed(unoriented, self._root)} has a position but no GPSImgDirection, "
                "without which no box can be placed"
            )
        poses = {image: tags.pose for image, tags in self._own.exif.items() if tags.pose}
        # A snapshot from a phone on deck does not make the folder a geotagged one.
        if not poses or usual_pattern(list(poses)) != usual_pattern(self._images):
            return None
        if any(tags.is_magnetic for tags in self._own.exif.values()):
            self.remarks.append("the EXIF headings are magnetic, and were taken as true")
        return Geotags("the EXIF tags", poses, stamps_ns=self._own.stamps_ns())


def tables_among(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in TABLE_SUFFIXES and path.name not in RESULT_TABLES]


def _if_in_order(stamps_ns: dict[Path, int]) -> dict[Path, int]:
    """Without navigation, each folder is searched in natural order, whatever its pictures' times say."""
    neighbours = ((earlier, later) for earlier, later in pairwise(stamps_ns) if earlier.parent == later.parent)
    return stamps_ns if all(stamps_ns[earlier] < stamps_ns[later] for earlier, later in neighbours) else {}


def _span_ns(track: Sequence[TimedPose]) -> tuple[int, int]:
    return track[0].stamp_ns, track[-1].stamp_ns
