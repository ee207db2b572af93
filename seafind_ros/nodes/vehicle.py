"""The vehicle node: a simulated AUV that follows `path`, for trying a mission in closed loop."""

import time
from threading import Event
from typing import Any

import numpy as np
from nav_msgs.msg import Path
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from seafind_ros.nodes.inputs import LATCHED, message_type, qos
from seafind_ros.nodes.player import as_ros, await_nodes
from seafind_ros.simulation import recording, steering
from seafind_ros.sources.channels import ALTITUDE, CAMERAS, FIX, IMAGE, MOUNTS, ODOMETRY, PINGS, Message

AHEAD_S = 0.8  # the sensors' next messages are made already, so a new path starts after them


def run(stop: Event) -> None:
    node, survey, executor, now_s = Node("vehicle"), steering.repeat(), SingleThreadedExecutor(), 0.0
    rate = float(node.declare_parameter("rate", 1.0).value)

    def follow(path: Any) -> None:
        places_m = np.array([(at.pose.position.x, at.pose.position.y, at.pose.position.z) for at in path.poses])
        survey.course.follow(places_m.reshape(-1, 3), now_s + AHEAD_S, survey.speed_m_s)

    node.create_subscription(Path, "path", follow, LATCHED)
    executor.add_node(node)
    channels = (MOUNTS, ODOMETRY, FIX, ALTITUDE, PINGS, *(c for c in CAMERAS.values() if c.type != IMAGE))
    publishers = {
        channel: node.create_publisher(message_type(channel.type), channel.topic, qos(channel)) for channel in channels
    }
    await_nodes(node, publishers, stop)
    due_s = time.monotonic()
    for time_s, channel, body in recording.messages(survey):
        # A machine that cannot keep up slows the dive down, rather than sending a burst.
        due_s, now_s = max(due_s + (time_s - now_s) / rate, time.monotonic() - 0.2), time_s
        if stop.wait(due_s - time.monotonic()):
            break
        publishers[channel].publish(as_ros(Message(channel, body)))
        if channel == ODOMETRY:
            executor.spin_once(timeout_sec=0)
    node.destroy_node()
