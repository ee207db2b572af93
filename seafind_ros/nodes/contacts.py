"""The contacts node: anomalies, changes and navigation in; contacts and the dive's result files out."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from std_msgs.msg import Header

from seafind_ros.contacts.contact import SENSORS
from seafind_ros.contacts.logbook import Reported
from seafind_ros.contacts.renderings import Renderings
from seafind_ros.core.errors import MessageError, OutputError
from seafind_ros.core.records import Calibration, Record
from seafind_ros.msg import AnomalyArray, ChangeArray, ContactArray
from seafind_ros.nodes import displays
from seafind_ros.nodes.base import Health, SeafindNode, described
from seafind_ros.nodes.convert import contact_message, frame_result
from seafind_ros.nodes.convert_changes import swath_result
from seafind_ros.nodes.inputs import FRAMES_QOS, LATCHED, SWATHS_QOS
from seafind_ros.nodes.mission import Desk
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.sources.channels import CAMERA_INFO, CAMERAS, FIX, MOUNTS, NAV_STS, ODOMETRY
from seafind_ros.srv import AcousticReport, JudgeContact, ListContacts, PlanRevisit

SILENCE_S = 6.0
WRITE_EVERY_S = 2.0
REST_RATIO = 10  # with very many contacts, updates are spaced out to a tenth of the node's time
LONGEST_REST_S = 3.0  # but one slow update, such as the first after a restart, must not hold up the next for long


class Contacts(SeafindNode):
    channels = (MOUNTS, ODOMETRY, NAV_STS, FIX, CAMERAS["left", CAMERA_INFO])

    def __init__(self) -> None:
        super().__init__("contacts")
        self.offer(ListContacts, "list", lambda request: self._desk.listed(request))  # noqa: PLW0108 (there is no desk yet)
        self.offer(PlanRevisit, "plan_revisit", lambda request: self._desk.revisit(request))  # noqa: PLW0108
        self.offer(JudgeContact, "confirm", lambda request: self._stored(self._desk.judge("confirmed", request)))
        self.offer(JudgeContact, "dismiss", lambda request: self._stored(self._desk.judge("dismissed", request)))
        self.offer(AcousticReport, "acoustic_report", lambda request: self._stored(self._desk.report(request)))
        self._markers = displays.Display(self, "visualization_msgs/msg/MarkerArray", "contacts/markers")
        self._fixes = displays.Display(self, FIX.type, "contacts/fixes")
        self._geojson = displays.Display(self, "foxglove_msgs/msg/GeoJSON", "contacts/geojson")
        self._searched = {s: displays.Display(self, "nav_msgs/msg/OccupancyGrid", f"searched/{s}") for s in SENSORS}

    def open(self) -> None:
        self._results = OutputFolder(self.folder, self.dive, self.settings)
        self._logbook, self._desk = self._results.logbook, Desk(self._results.logbook)
        self._publisher = self.create_publisher(ContactArray, "contacts", LATCHED)
        self._messages = Renderings(self._logbook, self._message)
        self._published: list[Any] | None = None
        self._updates, self._written, self._written_s, self._unwritten = 0, (-1, -1), 0.0, ""
        self.get_logger().info(f"dive {self.dive} goes to {self.folder}")
        if self._results.set_aside:
            self.get_logger().info(f"the folder's earlier results are now in {self._results.set_aside}")

    def start(self) -> None:
        self._heard_s, self._due_s = self.dive_clock.now_s(), 0.0
        self._results_in = [
            self.create_subscription(AnomalyArray, "anomalies", partial(self._take, self._add_frame), FRAMES_QOS),
            self.create_subscription(ChangeArray, "changes", partial(self._take, self._add_swath), SWATHS_QOS),
        ]

    def take(self, record: Record) -> None:
        if isinstance(record, Calibration):
            self._desk.lens = replace(record, port_index=self.settings.camera.port_index)
        self._logbook.navigate(record)

    def tick(self) -> None:
        now_s, used_s = time.monotonic(), time.thread_time()
        if self._is_silent():
            self._logbook.fusion.settle()
        if now_s >= self._due_s:
            self._update(self._results.update if now_s - self._written_s > WRITE_EVERY_S else None)
            self._show()
            spent_s = time.thread_time() - used_s
            self._due_s = now_s + min(REST_RATIO * spent_s, 2 * spent_s + LONGEST_REST_S)

    def retune(self) -> None:
        self._logbook.settings = self.settings

    def stop(self) -> None:
        for subscription in self._results_in:
            self.destroy_subscription(subscription)
        self._logbook.fusion.settle()
        self._written = (-1, -1)
        self._update(self._results.finish)
        if self._unwritten:
            self.get_logger().error(self._unwritten)

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        self._results.close()

    def health(self) -> Health:
        logbook, warnings = self._logbook, []
        if self._is_silent():
            warnings.append("no anomalies or changes are arriving")
        if logbook.fusion.contacts and logbook.navigator.tie.origin is None:
            warnings.append("contacts are not georeferenced: no fix yet, and navigation.datum is not set")
        errors = [
            *filter(None, [self._unwritten]),
            *["the limit on contacts is reached"] * bool(logbook.tally["refused"]),
        ]
        figures = {name: logbook.tally[name] for name in ("frames", "swaths")} | {"sightings": logbook.tally["placed"]}
        return Health(warnings, errors, {**figures, "contacts": len(self._published or ()), "output": self.folder})

    def _is_silent(self) -> bool:
        return self.dive_clock.now_s() - self._heard_s > SILENCE_S

    def _take(self, add: Callable[[Any], None], message: Any) -> None:
        self._heard_s = self.dive_clock.now_s()
        try:
            add(message)
        except (MessageError, OutputError) as error:
            self.fault(f"cannot take {type(message).__name__}: {error}")

    def _add_frame(self, message: AnomalyArray) -> None:
        frame = frame_result(message, self.settings.navigation)
        if self._logbook.is_new(frame.stamp_ns, "", frame.score):
            self._logbook.add(frame)

    def _add_swath(self, message: ChangeArray) -> None:
        swath = swath_result(message, self.settings.navigation)
        if self._logbook.is_new(swath.stamp_ns, swath.side, swath.alignment_confidence):
            self._logbook.add_swath(swath)

    def _stored(self, response: dict[str, Any]) -> dict[str, Any]:
        self._update(None)
        return response

    def _update(self, write: Callable[[], None] | None) -> None:
        logbook, contacts = self._logbook, self._messages.ranked()
        same = self._published is not None and list(map(id, contacts)) == list(map(id, self._published))
        self._updates += not same
        try:
            self._results.commit()  # first, so that no contact is published and then forgotten
            if write and (self._unwritten or self._written != (logbook.tally["turns"], self._updates)):
                write()
                self._written = (logbook.tally["turns"], self._updates)
                self._written_s = time.monotonic()
                self._unwritten = ""
        except (OSError, OutputError) as error:
            self._unwritten = f"results are published, but not stored: {described(error)}"
        if not same:
            self._published = contacts
            self._publisher.publish(ContactArray(header=self._header(), dive=self.dive, contacts=contacts))

    def _message(self, reported: Reported) -> Any:
        return contact_message(reported, self._logbook.navigator.frame_id, self.settings.navigation)

    def _show(self) -> None:
        logbook, header, contacts = self._logbook, self._header(), self._published or []
        self._markers.show(self._updates, lambda: [displays.markers(contacts, header)])
        self._fixes.show(self._updates, lambda: displays.fixes(contacts, header))
        self._geojson.show(self._updates, lambda: [self._geojson.kind(geojson=displays.geojson(logbook))])
        for sensor, coverage in logbook.coverage.items():
            self._searched[sensor].show(coverage.counts.tolist(), partial(displays.searched, coverage, logbook, header))

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self._logbook.navigator.frame_id)


def run(stop: Event) -> None:
    Contacts().run(stop)
