"""The contacts node: anomalies and navigation in; contacts and the dive's result files out."""

import sqlite3
import time
from threading import Event

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from seafind_ros.contacts.logbook import Reported
from seafind_ros.errors import MessageError
from seafind_ros.msg import AnomalyArray, ContactArray
from seafind_ros.nodes.base import Health, SeafindNode
from seafind_ros.nodes.convert import contact_message, frame_result
from seafind_ros.nodes.inputs import SIGHTINGS_QOS
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.records import Record
from seafind_ros.sources.messages import FIX, MOUNTS, ODOMETRY

SILENCE_S = 4.0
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
        self._subscription = self.create_subscription(AnomalyArray, "anomalies", self._sighted, SIGHTINGS_QOS)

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
        self.destroy_subscription(self._subscription)
        self._logbook.fusion.settle()
        self._update(write=True)

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        self._logbook.store.close()

    def health(self) -> Health:
        logbook, troubles = self._logbook, []
        if time.monotonic() - self._heard_s > SILENCE_S:
            troubles.append("no anomaly messages are arriving")
        if logbook.fusion.contacts and logbook.navigator.tie.origin is None:
            troubles.append("contacts are not georeferenced: no fix yet, and navigation.datum is not set")
        return troubles, {
            "frames": logbook.tally["frames"],
            "sightings": logbook.tally["placed"],
            "contacts": len(self._published or ()),
            "output": self.folder,
        }

    def _sighted(self, message: AnomalyArray) -> None:
        self._heard_s = time.monotonic()
        try:
            frame = frame_result(message, self.settings.navigation)
            # After a restart, the camera node sends its recent frames again.
            if not self._logbook.store.has_frame(frame.stamp_ns):
                self._logbook.add(frame)
        except (MessageError, sqlite3.Error) as error:
            self.fault(f"cannot take a message on anomalies: {error}")

    def _update(self, *, write: bool) -> None:
        logbook, contacts = self._logbook, self._logbook.reported()
        try:
            logbook.commit()  # first, so that no contact is published and then forgotten
            if write and self._written != (logbook.tally["frames"], contacts):
                self._results.write(contacts, logbook.remarks())
                self._written, self._written_s = (logbook.tally["frames"], contacts), time.monotonic()
        except (OSError, sqlite3.Error) as error:
            self.fault(f"cannot write to {self.folder}: {error}")
        if contacts != self._published:
            self._published, frame_id = contacts, logbook.navigator.frame_id
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=frame_id)
            messages = [contact_message(contact, frame_id, self.settings.navigation) for contact in contacts]
            self._publisher.publish(ContactArray(header=header, dive=self.dive, contacts=messages))


def run(stop: Event) -> None:
    Contacts().run(stop)
