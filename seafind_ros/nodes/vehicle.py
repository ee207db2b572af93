"""The vehicle node: a simulated AUV that follows `path`, for trying a mission in closed loop."""

from threading import Event
from typing import Any

import numpy as np
from nav_msgs.msg import Path
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.settings import Settings
from seafind_ros.nodes.inputs import LATCHED
from seafind_ros.nodes.pacing import NODES, Pacer
from seafind_ros.sidescan.preprocessing.swaths import TILE_M
from seafind_ros.simulation import recording, steering
from seafind_ros.sources.channels import ALTITUDE, CAMERAS, FIX, IMAGE, MOUNTS, ODOMETRY, PINGS, Message

AHEAD_S = 0.8  # the sensors' next messages are made already, so a new path starts after them
MAX_LEAD_M = 2 / 3 * TILE_M  # over the last swath, so that a mission hears of a change while it is near


def run(stop: Event) -> None:
    node, survey, executor, now_s = Node("vehicle"), steering.repeat(), SingleThreadedExecutor(), 0.0
    rate = float(node.declare_parameter("rate", 1.0).value)
    wait_for = node.declare_parameter("wait_for", list(NODES)).value

    def follow(path: Any) -> None:
        places_m = np.array([(at.pose.position.x, at.pose.position.y, at.pose.position.z) for at in path.poses])
        survey.course.follow(places_m.reshape(-1, 3), now_s + AHEAD_S, survey.speed_m_s)

    node.create_subscription(Path, "path", follow, LATCHED)
    executor.add_node(node)
    channels = (MOUNTS, ODOMETRY, FIX, ALTITUDE, PINGS, *(c for c in CAMERAS.values() if c.type != IMAGE))
    pacer = Pacer(node, executor, channels, wait_for, Settings(), rate, stop, MAX_LEAD_M)
    pacer.start()
    for time_s, channel, body in recording.messages(survey):
        step_ns, now_s = round((time_s - now_s) * SECOND_NS), time_s
        pacer.advance(step_ns)
        if stop.is_set():
            break
        pacer.publish(Message(channel, body))
    node.destroy_node()
