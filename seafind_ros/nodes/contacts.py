"""The contacts node: anomalies, changes and navigation in; contacts and the dive's result files out."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from threading import Event
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from seafind_ros.contacts.logbook import Reported
from seafind_ros.errors import MessageError
from seafind_ros.msg import AnomalyArray, ChangeArray, ContactArray
from seafind_ros.nodes.base import Health, SeafindNode
from seafind_ros.nodes.convert import contact_message, frame_result
from seafind_ros.nodes.convert_changes import swath_result
from seafind_ros.nodes.inputs import SIGHTINGS_QOS
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.records import Record
from seafind_ros.sources.messages import FIX, MOUNTS, ODOMETRY

SILENCE_S = 6.0
WRITE_EVERY_S = 2.0
REST_RATIO = 10  # with very many contacts, updates are spaced out to a tenth of the node's time


class Contacts(SeafindNode):
    channels = (MOUNTS, ODOMETRY, FIX)

    def __init__(self) -> None:
        super().__init__("contacts")

    def open(self) -> None:
        self._results = OutputFolder(self.folder, self.dive, self.settings)
        self._logbook = self._results.logbook
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = self.create_publisher(ContactArray, "contacts", latched)
        self.get_logger().info(f"dive {self.dive} goes to {self.folder}")
        if self._results.set_aside:
            self.get_logger().info(f"the folder's earlier results are now in {self._results.set_aside}")

    def start(self) -> None:
        self._published: list[Reported] | None = None
        self._written: tuple[int, list[Reported]] | None = None
        self._heard_s, self._due_s, self._written_s = time.monotonic(), 0.0, 0.0
        self._results_in = [
            self.create_subscription(kind, topic, partial(self._take, add), SIGHTINGS_QOS)
            for kind, topic, add in (
                (AnomalyArray, "anomalies", self._add_frame),
                (ChangeArray, "changes", self._add_swath),
            )
        ]

    def take(self, record: Record) -> None:
        self._logbook.navigator.add(record)

    def tick(self) -> None:
        now_s = time.monotonic()
        if now_s - self._heard_s > SILENCE_S:
            self._logbook.fusion.settle()
        if now_s >= self._due_s:
            self._update(write=now_s - self._written_s > WRITE_EVERY_S)
            self._due_s = now_s + REST_RATIO * (time.monotonic() - now_s)

    def stop(self) -> None:
        for subscription in self._results_in:
            self.destroy_subscription(subscription)
        self._logbook.fusion.settle()
        self._update(write=True)

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        self._logbook.store.close()

    def health(self) -> Health:
        logbook, troubles = self._logbook, []
        if time.monotonic() - self._heard_s > SILENCE_S:
            troubles.append("no anomalies or changes are arriving")
        if logbook.fusion.contacts and logbook.navigator.tie.origin is None:
            troubles.append("contacts are not georeferenced: no fix yet, and navigation.datum is not set")
        return troubles, {
            "frames": logbook.tally["frames"],
            "swaths": logbook.tally["swaths"],
            "sightings": logbook.tally["placed"],
            "contacts": len(self._published or ()),
            "output": self.folder,
        }

    def _take(self, add: Callable[[Any], None], message: Any) -> None:
        self._heard_s = time.monotonic()
        try:
            add(message)
        except (MessageError, sqlite3.Error) as error:
            self.fault(f"cannot take {type(message).__name__}: {error}")

    # After this node restarts, the others send their recent results again.
    def _add_frame(self, message: AnomalyArray) -> None:
        frame = frame_result(message, self.settings.navigation)
        if not self._logbook.store.has_frame(frame.stamp_ns):
            self._logbook.add(frame)

    def _add_swath(self, message: ChangeArray) -> None:
        swath = swath_result(message, self.settings.navigation)
        if not self._logbook.store.has_swath(swath):
            self._logbook.add_swath(swath)

    def _update(self, *, write: bool) -> None:
        logbook, contacts = self._logbook, self._logbook.reported()
        try:
            logbook.commit()  # first, so that no contact is published and then forgotten
            if write and self._written != (logbook.tally.total(), contacts):
                self._results.write(contacts, logbook.remarks())
                self._written, self._written_s = (logbook.tally.total(), contacts), time.monotonic()
        except (OSError, sqlite3.Error) as error:
            self.fault(f"cannot write to {self.folder}: {error}")
        if contacts != self._published:
            self._published, frame_id = contacts, logbook.navigator.frame_id
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=frame_id)
            messages = [contact_message(contact, frame_id, self.settings.navigation) for contact in contacts]
            self._publisher.publish(ContactArray(header=header, dive=self.dive, contacts=messages))


def run(stop: Event) -> None:
    Contacts().run(stop)
