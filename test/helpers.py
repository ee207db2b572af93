import csv
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pymap3d

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.sync import StereoSync
from seafind_ros.camera.threshold import object_log_odds
from seafind_ros.core.observations import Observation
from seafind_ros.core.records import SECOND_NS, Fix, Odometry, Picture
from seafind_ros.core.settings import Settings, parse
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.simulation import recording
from seafind_ros.simulation.sonar import Echoer, Sonar
from seafind_ros.simulation.survey import Survey, Target
from seafind_ros.sources.channels import Message
from seafind_ros.sources.messages import decode

ORIGIN = (-35.07, 150.73)
# This seed's reef has no stone that scores near the threshold, so that tests can count contacts.
SHORT = Survey(targets=(Target("box", 0.5, 0.1, 0.3), Target("ring", 2.2, -0.2, 0.4)), lines=1, line_length_m=3, seed=1)


def settings(**values):
    return parse({name.replace("__", "."): value for name, value in values.items()})[0]


def records(survey):
    for _, channel, body in recording.messages(survey):
        yield from decode(Message(channel, body))


def stereo_frames(stream, config=None):
    queue = StereoSync(config or Settings())
    return [stereo_frame for record in stream for stereo_frame in queue.add(record)] + queue.flush()


def search(inputs, detector=None, **values):
    detector = detector or Detector(None, settings(**values))
    return [detector.process(stereo_frame).frame for stereo_frame in inputs]


def showing(stereo_frame, pixels):
    return replace(
        stereo_frame, left=replace(stereo_frame.left, decode=lambda *_: Picture(pixels, pixels.shape[1::-1]))
    )


def rewritten(survey, change):
    """The survey's messages, each replaced by those that `change` gives for it."""
    return [entry for original in recording.messages(survey) for entry in change(*original)]


def odometry(time_s, position, quaternion=(0, 0, 0, 1), frame="odom", body="base_link", **fields):
    return Odometry(
        round(time_s * SECOND_NS), frame, body, np.array(position, float), np.array(quaternion, float), **fields
    )


def observation(box, rarity=11.0, **fields):
    """As the camera gives it."""
    return Observation(score=8.0, log_odds=object_log_odds(rarity), rarity=rarity, box=box, **fields)


def fix(time_s, east_m, north_m, sigma_m=0.5, origin=ORIGIN):
    latitude, longitude = LocalPlane(*origin).geodetic(np.array([east_m, north_m], float)).tolist()
    return Fix(round(time_s * SECOND_NS), "base_link", latitude, longitude, sigma_m)


def contacts(folder):
    return [feature["properties"] for feature in json.loads((folder / "contacts.geojson").read_bytes())["features"]]


def coverage(folder):
    return [feature["properties"] for feature in json.loads((folder / "coverage.geojson").read_bytes())["features"]]


def covered_m2(folder):
    areas_m2 = Counter()
    for part in coverage(folder):
        areas_m2[part["cover"]] += part["area_m2"]
    return areas_m2


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def metres_between(one, other):
    return float(np.hypot(*pymap3d.geodetic2enu(*one[:2], 0, *other[:2], 0)[:2]))


def place(contact):
    return float(contact["latitude"]), float(contact["longitude"])


def errors_m(survey, found):
    """For each target, the distance to the nearest contact."""
    truths = [recording.true_position(survey, target.east_m, target.north_m) for target in survey.targets]
    return [min(metres_between(truth, place(contact)) for contact in found) for truth in truths]


COMMAND = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in {without!r}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
from seafind_ros.cli.main import main
main()
"""


def seafind(*arguments, without=()):
    """Run the command as a user does, or as one who has not installed some packages."""
    command = [sys.executable, "-c", COMMAND.format(without=without), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


STAYS = (Echoer("box", 12, 14), Echoer("disc", 33, -17), Echoer("cylinder", 40, 18, 1.6))
GONE, NEW = Echoer("box", 22, -12), Echoer("cylinder", 27, 16, 1.5)


def sonar_survey(objects, texture=0.3, **changes):
    """One line of 50 m to the east, 5 m above the seabed."""
    line = Survey(camera=False, sonar=Sonar(objects, texture), lines=1, line_length_m=50, speed_m_s=1.5, altitude_m=5)
    return replace(line, **changes)


def assert_changes(survey, found, within_m=0.7):
    """Exactly the one that went and the one that came, where the earlier dive's navigation has them."""
    assert sorted(contact["kind"] for contact in found) == ["appeared", "disappeared"]
    for contact in found:
        thing = NEW if contact["kind"] == "appeared" else GONE
        assert metres_between(place(contact), recording.true_position(survey, thing.east_m, thing.north_m)) < within_m


NAVIGATION_CASES = (
    "clean", "odometry_reset", "odometry_reset_after", "usbl_snap", "odometry_yawed", "reckoned_fixes",
    "descent_current", "afloat", "camera_on_utc", "ned_named_odom", "camera_link", "binned",
)  # fmt: skip


def assert_right_positions(case, found):
    """Each object has one contact, of its size, within 3 sigma, and with no more sigma than the case excuses."""
    truths = rows(case / "objects.csv")
    assert len(found) == len(truths)
    for contact in found:
        assert min(metres_between(place(truth), place(contact)) for truth in truths) <= 3 * contact["sigma_m"]
        assert contact["sigma_m"] <= float(truths[0]["most_sigma_m"])
        assert abs(np.log(contact["length_m"] / float(truths[0]["length_m"]))) < 0.5


def survey_hits(data, found):
    """How many of the benchmark survey's changes have a contact."""
    return sum(
        any(one["kind"] == truth["kind"] and metres_between(place(truth), place(one)) < 1.5 for one in found)
        for truth in rows(data / "sidescan/survey/changes.csv")
    )
