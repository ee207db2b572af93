#!/usr/bin/env python3
"""A mission as a behaviour tree: survey with the sidescan, divert to each new object, look with the camera, resume.

It steers by publishing a nav_msgs/Path. On a real vehicle, `Fly` is the part to replace.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from math import dist
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Selector, Sequence
from py_trees.decorators import FailureIsSuccess, SuccessIsRunning
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from seafind_ros.msg import Contact, ContactArray
from seafind_ros.srv import AcousticReport, PlanRevisit
from std_srvs.srv import SetBool

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SURVEY = [(float(east), -4.8, -15.0) for east in range(46)]  # in odometry: one line, 5 m above the seabed
REACHED_M, PATIENCE_S, ASK_AGAIN_S = 1.0, 30.0, 20.0
Place = tuple[float, float, float]


class Mission(Node):
    """What the behaviours share."""

    def __init__(self) -> None:
        super().__init__("mission")
        self.contacts: list[Contact] = []
        self.visited: set[int] = set()
        self.target, self.detour, self.route = 0, list[Place](), list[Place]()
        self.frame_id = ""
        self.time_s = 0.0  # by odometry's stamps, since a simulated vehicle keeps its own time
        self.steering = self.create_publisher(Path, "path", LATCHED)
        self.create_subscription(ContactArray, "contacts", lambda m: setattr(self, "contacts", m.contacts), LATCHED)
        self.create_subscription(Odometry, "odometry", self._advance, 1000)

    def _advance(self, odometry: Odometry) -> None:
        self.frame_id, at = odometry.header.frame_id, odometry.pose.pose.position
        self.time_s = odometry.header.stamp.sec + odometry.header.stamp.nanosec / 1e9
        while self.route and dist(self.route[0][:2], (at.x, at.y)) < REACHED_M:
            del self.route[0]


class Step(Behaviour):
    def __init__(self, name: str, mission: Mission) -> None:
        super().__init__(name)
        self.mission = mission


class PickChange(Step):
    def update(self) -> Status:
        for contact in self.mission.contacts:  # best first
            if (
                contact.kind == "appeared"
                and contact.state == Contact.TENTATIVE
                and contact.site_status in ("", "new")  # it is empty unless the nodes were given a site
                and contact.id not in self.mission.visited
            ):
                self.mission.target = contact.id
                self.mission.visited.add(contact.id)
                self.mission.get_logger().info(f"diverting to contact {contact.id}")
                return Status.SUCCESS
        return Status.FAILURE


class Call(Step):
    """Asks a service, without blocking the tree. DDS can lose the reply to a new client, so it asks again."""

    def __init__(
        self, service: str, kind: Any, mission: Mission, fields: Callable[[], dict], use: Callable = bool
    ) -> None:
        super().__init__(service, mission)
        self._client = mission.create_client(kind, service)
        self._request = lambda: kind.Request(**fields())
        self._use = use

    def initialise(self) -> None:
        self._futures, self._ask_at_s = [], 0.0

    def update(self) -> Status:
        answered = [future for future in self._futures if future.done()]
        if not answered:
            if time.monotonic() >= self._ask_at_s and self._client.service_is_ready():
                self._futures.append(self._client.call_async(self._request()))
                self._ask_at_s = time.monotonic() + ASK_AGAIN_S
            return Status.RUNNING
        if not (response := answered[0].result()).success:
            self.mission.get_logger().warning(f"{self.name}: {response.message}")
            return Status.FAILURE
        self._use(response)
        return Status.SUCCESS


class Fly(Step):
    """Reached waypoints leave the list, so a flight that was interrupted resumes where it left off."""

    def __init__(self, name: str, mission: Mission, route: list[Place]) -> None:
        super().__init__(name, mission)
        self._route = route

    def initialise(self) -> None:
        path = Path(poses=[PoseStamped() for _ in self._route])
        path.header.frame_id, self.mission.route = self.mission.frame_id, self._route
        for stamped, place in zip(path.poses, self._route, strict=True):
            stamped.pose.position.x, stamped.pose.position.y, stamped.pose.position.z = place
        self.mission.steering.publish(path)
        self.mission.get_logger().info(self.name)

    def update(self) -> Status:
        return Status.RUNNING if self._route else Status.SUCCESS


class AwaitVerdict(Step):
    """The camera's sightings join the change a few seconds after the last of them."""

    def initialise(self) -> None:
        self._deadline_s = self.mission.time_s + PATIENCE_S

    def update(self) -> Status:
        target = self.mission.target
        state = next((c.state for c in self.mission.contacts if target in (c.id, *c.merged_ids)), "no longer reported")
        if state == Contact.TENTATIVE and self.mission.time_s < self._deadline_s:
            return Status.RUNNING
        self.mission.get_logger().info(f"contact {target} is {state}")
        return Status.SUCCESS


def tree(mission: Mission) -> Behaviour:
    def only(sensor: str) -> list[Behaviour]:
        """The other detector is paused."""
        names = ("camera_anomaly", "sidescan_change")
        return [
            Call(f"{name}/pause", SetBool, mission, lambda name=name: {"data": sensor not in name}) for name in names
        ]

    def keep(plan: Any) -> None:
        mission.detour[:] = [(at.pose.position.x, at.pose.position.y, at.pose.position.z) for at in plan.path.poses]

    def transmit(report: Any) -> None:
        mission.get_logger().info(f"for the modem: {bytes(report.frame).hex()}")

    def request() -> dict:
        return {"id": mission.target, "turn_radius_m": 2.0, "speed_m_s": 1.5, "time_budget_s": 120.0}

    look = [
        Call("contacts/plan_revisit", PlanRevisit, mission, request, keep),
        *only("camera"),
        Fly("flying the revisit", mission, mission.detour),
        AwaitVerdict("await the verdict", mission),
        Call("contacts/acoustic_report", AcousticReport, mission, dict, transmit),
    ]
    revisit = [
        PickChange("pick a change", mission),
        FailureIsSuccess("or skip it", Sequence("look", memory=True, children=look)),
    ]
    divert = SuccessIsRunning("then go on", Sequence("divert", memory=True, children=revisit))
    survey = Sequence("survey", memory=True, children=[*only("sidescan"), Fly("surveying", mission, SURVEY)])
    return Selector("mission", memory=False, children=[divert, survey])


def main() -> None:
    rclpy.init(args=sys.argv)
    mission = Mission()
    root = tree(mission)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        while root.status != Status.SUCCESS:
            rclpy.spin_once(mission, timeout_sec=0.1)
            root.tick_once()
        mission.get_logger().info("the mission is over")


if __name__ == "__main__":
    main()
