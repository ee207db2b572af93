"""The simulator's messages in the types of other packages."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.navigation import axes
from seafind_ros.simulation.recording import make, true_position
from seafind_ros.sources.channels import (
    ALTITUDE,
    CORRECTIONS,
    DVL,
    FIX,
    NAV_STS,
    ODOMETRY,
    PINGS,
    POSE,
    ROW_SIDES,
    SMARC,
)


def as_dvl(time_s, channel, body):
    if channel != ALTITUDE:
        return [(time_s, channel, body)]
    still, four = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.zeros(4, np.float32)
    beams = ([still] * 4, np.zeros(4), four, four, four, four)
    return [
        (
            time_s,
            DVL,
            make(
                DVL.type, body.header, 1, 0, still, np.zeros(9), body.range, 0.0, 0.0, 4, 1500.0, False, False, *beams
            ),
        )
    ]


def as_nav_sts(survey):
    """For a NED survey."""

    def change(time_s, channel, body):
        if channel != ODOMETRY:
            return [(time_s, channel, body)] * (channel not in (FIX, ALTITUDE))
        pose = survey.map_from_body(time_s)
        ned = axes.ENU_FROM_NED @ pose @ axes.FLU_FROM_FRD
        places = [make("cola2_msgs/DecimalLatLon", *at) for at in (true_position(survey, *pose[:2, 3]), survey.origin)]
        position = make("cola2_msgs/NED", *ned[:3, 3])
        turn = make("cola2_msgs/RPY", *Rotation.from_matrix(ned[:3, :3]).as_euler("xyz"))
        rest = (pose[2, 3] + survey.depth_m, make("geometry_msgs/Point", 0.0, 0.0, 0.0), turn, turn, position, turn)
        return [
            (time_s, NAV_STS, make(NAV_STS.type, replace(body.header, frame_id="world_ned"), *places, position, *rest))
        ]

    return change


def as_smarc(time_s, channel, body):
    if channel != PINGS:
        return [(time_s, channel, body)]
    sides = [(side / 10).clip(0, 255).astype(np.uint8) for side in (body.port, body.starboard)]
    sides += [np.zeros(0, np.uint8)] * 5  # four arrays of angles, and the extra channel
    return [(time_s, SMARC, make(SMARC.type, body.header, 0xE2, 0, 0, 0, 1, body.range_m / 750, *sides))]


def as_rows(time_s, channel, body):
    if channel != PINGS:
        return [(time_s, channel, body)]
    return [
        (
            time_s,
            own,
            make(own.type, body.header, 1, len(side), "mono16", 1, 2 * len(side), side.astype(">u2").view(np.uint8)),
        )
        for own, side in zip(ROW_SIDES, (body.port, body.starboard), strict=True)
    ]


def as_pose(channel_of_pose):
    """Odometry as a PoseStamped or a PoseWithCovarianceStamped."""

    def change(time_s, channel, body):
        if channel != ODOMETRY:
            return [(time_s, channel, body)]
        pose = body.pose.pose if channel_of_pose == POSE else body.pose
        return [(time_s, channel_of_pose, make(channel_of_pose.type, body.header, pose))]

    return change


def with_map_frame(east_m, north_m):
    """No fixes, and on /tf a map in which odometry's origin lies at this place."""

    def change(time_s, channel, body):
        if channel != ODOMETRY:
            return [] if channel == FIX else [(time_s, channel, body)]
        shift = make("geometry_msgs/Vector3", east_m, north_m, 0.0)
        transform = make("geometry_msgs/Transform", shift, make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0))
        header = replace(body.header, frame_id="map")
        stamped = make("geometry_msgs/TransformStamped", header, body.header.frame_id, transform)
        return [(time_s, CORRECTIONS, make(CORRECTIONS.type, [stamped])), (time_s, channel, body)]

    return change
