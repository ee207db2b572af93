"""Small folders of images, read without the networks."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from helpers import settings
from scipy.spatial.transform import Rotation

from seafind_ros.core.records import Fix, Frame, Odometry
from seafind_ros.sources.channels import Dive
from seafind_ros.sources.dive import open_dive

START_S = 1_619_744_523  # 2021-04-30T01:02:03Z
HEADER = "image,lat,lon,depth,altitude,heading"


def write(folder, files):
    """Each file is text, bytes, or a picture's width and height."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            path.write_bytes(encoded(path.suffix, content))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def encoded(suffix, size_px, seed=0):
    blotches = np.random.default_rng(seed).integers(0, 255, (6, 8, 3), np.uint8)
    return cv2.imencode(suffix, cv2.resize(blotches, size_px))[1].tobytes()


def pictures(*names):
    return dict.fromkeys(names, (64, 48))


def table(*names):
    """Its rows are a degree's hundred-thousandth apart, from 35 S."""
    return "\n".join([HEADER, *(f"{name},{-35 + index * 1e-5},150,18,2,90" for index, name in enumerate(names))])


@dataclass(frozen=True)
class Read:
    dive: Dive
    records: list

    def of(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    def frames(self, side="left"):
        return [frame for frame in self.of(Frame) if frame.side == side]

    @property
    def names(self):
        return [frame.name for frame in self.frames()]

    @property
    def remarks(self):
        return "\n".join(self.dive.remarks)

    @property
    def latitudes(self):
        """By the name of each frame that has a fix at its own stamp."""
        fixes = {fix.stamp_ns: round(fix.latitude, 7) for fix in self.of(Fix)}
        return {frame.name: fixes[frame.stamp_ns] for frame in self.frames() if frame.stamp_ns in fixes}

    @property
    def headings_deg(self):
        """In the map's plane."""
        yaws_deg = [Rotation.from_quat(pose.quaternion).as_euler("ZYX", degrees=True)[0] for pose in self.of(Odometry)]
        return [(90 - yaw_deg) % 360 for yaw_deg in yaws_deg]


def read(folder, files=None, **values):
    dive = open_dive(write(folder, files or {}), settings(**values))
    return Read(dive, list(dive.records(pytest.fail)))
