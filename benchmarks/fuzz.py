"""Coverage-guided fuzzing of one parser. It needs atheris: python benchmarks/fuzz.py NAME CORPUS -max_total_time=600

Bad input may only raise the product's own errors, within 5 s and 1 GB.
"""

import json
import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from zlib import crc32

import atheris
import cv2
import numpy as np

from seafind_ros.core.process import tune_process

tune_process()
sys.path[:0] = [str(Path(__file__).parents[1] / name) for name in ("test", "test/sources")]
with atheris.instrument_imports(include=["seafind_ros"]):
    import test_bags
    import test_calibrations
    import test_folders
    import test_logs
    import test_tables

    from seafind_ros.core import settings
    from seafind_ros.core.errors import SeafindError
    from seafind_ros.mission import acoustic
    from seafind_ros.review.verdicts import read_review
    from seafind_ros.simulation.recording import write_bag
    from seafind_ros.sources import acfr, calibration, exif, images, salvage, sonar
    from seafind_ros.sources.dive import open_dive
    from seafind_ros.sources.logged import LoggedTrack
    from seafind_ros.sources.navigation_table import NavigationTable

SETTINGS = settings.load(None, ["navigation.crs=EPSG:32619"])
ENCODINGS = ("mono8", "mono16", "rgb8", "bgra16", "yuv422", "bayer_rggb8", "bayer_gbrg16", "32FC1")


def log(path: Path) -> None:
    list(open_dive(path, SETTINGS).records(lambda _: None))


def navigation_table(path: Path) -> None:
    table, track = NavigationTable(path, SETTINGS.navigation), LoggedTrack("")
    for pose in filter(None, table.poses(table.rows)):
        pose.records(0, track)
    table.track()


def acfr_poses(path: Path) -> None:
    track = LoggedTrack("")
    for own in acfr.read_stereo_poses(path, 2):
        own.pose.records(own.stamp_ns, track)


def exif_tags(path: Path) -> None:
    if pose := exif.read_tags(path, 2).pose:
        pose.records(0, LoggedTrack(""))


def lenses(_: Path) -> list[bytes]:
    entries = {"K": test_calibrations.matrix(80), "D": test_calibrations.DISTORTION, "width": 64, "height": 48}
    texts = [test_calibrations.ros(80, 0.07), *(test_calibrations.opencv(form, **entries) for form in (".yml", ".xml"))]
    return [text.encode() for text in texts]


def sensors(path: Path) -> None:
    """The first bytes choose a form and its fields."""
    content = path.read_bytes().ljust(4)
    form, width, height, step = content[:4]
    data = np.frombuffer(content[4:], np.uint8)
    if form % 3 == 0:
        images.compressed_picture(data, ENCODINGS[width % 8])
    elif form % 3 == 1:
        images.picture(*images.raw_pixels(data, ENCODINGS[form % 8], (width, height), step, big_endian=bool(form & 8)))
    else:
        image = SimpleNamespace(dtype=width % 12, is_bigendian=form & 8, beam_count=height % 4, data=data)
        info = SimpleNamespace(sound_speed=1500.0)
        body = SimpleNamespace(
            image=image, samples_per_beam=step, sample_rate=float(step), sample0=width, ping_info=info
        )
        list(sonar.DECODERS[sonar.RAW_TYPE](body, 0, "", None if form & 16 else "left"))


def reports(path: Path) -> None:
    content = path.read_bytes()
    with suppress(SeafindError):  # it gets a right checksum, so that the rest of the decoder is reached
        acoustic.decode(content + crc32(content).to_bytes(4, "big"))
    read_review(path)


def bags(scratch: Path) -> list[bytes]:
    write_bag(replace(test_bags.SHORT, line_length_m=0.25, size_px=(40, 32)), scratch / "plain")
    made = [form(scratch / "plain", scratch / str(number)) for number, form in enumerate(test_bags.FORMS.values())]
    return [file.read_bytes() for path in made for file in (path.glob("*.[md]*") if path.is_dir() else [path])]


def pictures(_: Path) -> list[bytes]:
    pixels = np.random.default_rng(0).integers(0, 255, (40, 48), np.uint8)
    packed = [b"\0\0\0\0" + cv2.imencode(suffix, pixels)[1].tobytes() for suffix in (".jpg", ".png")]
    return [*packed, *(bytes([form, 48, 40, 48]) + pixels.tobytes() for form in (2, 13, 16))]


ACFR = b"% poses\nORIGIN_LATITUDE 37.5\n8 1442534994.58 37.53 137.94 -180 416 966 -0.1 0 -3.1 a.png b.png 6.3 2.1 0\n"
CALIB = b"1\n612 512 700 0 306 0 700 256 0 0 1 0.1 0.7 0 0 1 0 0 0 1 0 0 0 1 0 0 0"
REVIEW = json.dumps({"format_version": 1, "contacts": [{"dive": "a", "id": 1, "verdict": None, "picture": "AAAA"}]})
TABLES = (
    ["image,lat,lon,depth (ft),alt,heading,pitch,roll", *test_folders.by_name()[:2]],
    ["time;easting;northing;yaw", "2021-04-30T01:02:03Z;5e5;6e6;3,5"],
    ["date,time,lat,NS,lon,EW,hdg", ",utc,deg,,deg,,rad", "30/04/2021,01:02:03,35°04.2',S,07043.8,W,-9999"],
)
# For each: the file's name, what reads it, and its seeds.
PARSERS = {
    "xtf": (
        "a.xtf",
        log,
        lambda _: [test_logs.xtf(), test_logs.xtf(layback_m=9, channels=((0, 4), (1, 600), (2, 600)))],
    ),
    "jsf": ("a.jsf", log, lambda _: [test_logs.jsf(), test_logs.jsf(units=4, analytic=True, subsystems=(20, 21))]),
    "bags": ("a.bag", lambda path: list(salvage.salvaged(path)), bags),
    "tables": ("a.csv", navigation_table, lambda _: ["\n".join(lines).encode() for lines in TABLES]),
    "acfr": ("a.data", acfr_poses, lambda _: [ACFR]),
    "calibration": ("a.calib", calibration.read_calibration, lambda _: [CALIB]),
    "lenses": ("a.yml", calibration.read_calibration, lenses),
    "exif": ("a.jpg", exif_tags, lambda _: [test_tables.tagged(gps=test_tables.PLACE | {17: 120.0})]),
    "sensors": ("a", sensors, pictures),
    "reports": ("a.json", reports, lambda _: [REVIEW.encode(), b"\x11" + bytes(25)]),
}


def main() -> None:
    name, parse, seeds = PARSERS[sys.argv[1]]
    corpus = Path(sys.argv[2])
    corpus.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch:
        for number, seed in enumerate(seeds(Path(scratch))):
            (corpus / f"seed-{number}").write_bytes(seed)

        def attempt(content: bytes) -> None:
            path = Path(scratch, name)
            path.write_bytes(content)
            with suppress(SeafindError):
                parse(path)

        limits = ["-timeout=5", "-rss_limit_mb=1500", "-malloc_limit_mb=1024", f"-artifact_prefix={corpus}-"]
        atheris.Setup([sys.argv[0], *limits, *sys.argv[2:]], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
