"""What the lifecycle nodes share: parameters, start and stop, inputs, services and diagnostics."""

import re
import time
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from threading import Event
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from seafind_ros.core import settings
from seafind_ros.core.dives import dive_folder, new_dive_id
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.pipeline import Health
from seafind_ros.core.records import SECOND_NS, Record
from seafind_ros.nodes.inputs import LATCHED, OTHER_DEPTH, Inputs
from seafind_ros.nodes.watch import DiveClock, Watch
from seafind_ros.sources.channels import Channel, Message
from seafind_ros.sources.messages import decode, stamp_ns

RECENT_S = 5.0  # how long a passing fault stays in the diagnostics, and the least time between two warnings
TICK_S = 0.25
MAX_DRAIN_S = 3.0  # messages may come faster than they are taken
DIVE_CLOCK, DIVE_CLOCK_REACHED = "dive_clock", "dive_clock/reached"
# As deep as the sensors' queues. The executor takes from each in turn, so a time is reached only after their messages.
DIVE_CLOCK_QOS = QoSProfile(depth=OTHER_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def parameter_values(node: Node) -> dict[str, Any]:
    return {name: p.value for name, p in node.get_parameters_by_prefix("").items() if p.value is not None}


def described(error: Exception) -> str:
    return str(error) if isinstance(error, SeafindError | OSError) else repr(error)


def _level(errors: Sized, troubles: Sized) -> bytes:
    if errors:
        return DiagnosticStatus.ERROR
    return DiagnosticStatus.WARN if troubles else DiagnosticStatus.OK


def _drain(executor: SingleThreadedExecutor) -> None:
    """Take the messages that have arrived already, such as the last results of a node that stopped just before."""
    deadline_s, was_busy = time.monotonic() + MAX_DRAIN_S, True
    while time.monotonic() < deadline_s:
        try:
            handler, _, _ = executor.wait_for_ready_callbacks(timeout_sec=0)
        except TimeoutException:  # it ends each round of the queues, whether or not any had a message
            if not was_busy:
                return
            was_busy = False
        else:
            handler()
            was_busy = True


class SeafindNode(LifecycleNode):
    """A subclass loads in `open`, works between `start` and `stop`, and lets go in `close`."""

    channels: Iterable[Channel] = ()

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._declare_settings()
        self.settings, self.options = settings.parse(parameter_values(self))
        self.dive_clock = DiveClock()
        self.dive = ""
        self.folder = Path()
        self.watch = Watch(self.dive_clock)
        self.state = "unconfigured"
        self._failure = ""  # of the last transition
        self._faults = 0
        self._recent: dict[str, tuple[float, str]] = {}  # the time and the text of the last fault of each kind
        self._reported: set[str] = set()  # the troubles in the last diagnostics
        self._reported_s = 0.0
        self._inputs: Inputs | None = None
        self.add_on_set_parameters_callback(self._set_parameters)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reached = self.create_publisher(Header, DIVE_CLOCK_REACHED, LATCHED)
        # On the steady clock, so that health is still reported while a replay's /clock stands still.
        self.create_timer(TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def open(self) -> None: ...
    def start(self) -> None: ...
    def take(self, record: Record) -> None: ...
    def tick(self) -> None: ...
    def retune(self) -> None: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...
    def health(self) -> Health:
        raise NotImplementedError

    def fault(self, text: str) -> None:
        """Report something that the node lives through. A newer fault replaces one that starts with the same words."""
        self._recent[" ".join(re.findall(r"[a-z_/]+", text)[:4])] = self.dive_clock.now_s(), text
        self._faults += 1
        self.get_logger().warning(text, throttle_duration_sec=RECENT_S)

    def offer(self, service: Any, name: str, act: Callable[[Any], dict[str, Any] | None]) -> None:
        """`act` returns the response's fields, or raises."""

        def serve(request: Any, _: Any) -> Any:
            if self.state not in ("inactive", "active"):
                return service.Response(message="the node is not configured")
            try:
                return service.Response(success=True, **act(request) or {})
            except Exception as error:  # noqa: BLE001 (no request may end the dive)
                return service.Response(message=described(error))

        self.create_service(service, f"~/{name}", serve)

    def offer_pause(self, setting: str) -> None:
        def pause(request: Any) -> None:
            self.set_parameters([Parameter(setting, value=request.data)])

        self.offer(SetBool, "pause", pause)

    def run(self, stop: Event) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        try:
            if self.options.autostart:
                for transition in (self.trigger_configure, self.trigger_activate):
                    if transition() != TransitionCallbackReturn.SUCCESS:
                        raise SeafindError(self._failure)
            while not stop.is_set():
                executor.spin_once(timeout_sec=TICK_S)
            _drain(executor)
        finally:
            self.on_shutdown(None)
            self.destroy_node()

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        def configure() -> None:
            self.settings, self.options = settings.parse(parameter_values(self))
            self.dive = self.options.dive or new_dive_id()
            self.folder = dive_folder(self.options.output, self.dive)
            self.open()

        return self._transition(configure, "inactive")

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        def activate() -> None:
            self.watch = Watch(self.dive_clock)
            self.start()
            self._inputs = Inputs(self, self.channels, self._receive)
            self._dive_times = self.create_subscription(Header, DIVE_CLOCK, self._follow, DIVE_CLOCK_QOS)
            self.get_logger().info("active")

        return self._transition(activate, "active")

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        if self._inputs:
            self._inputs.close()
            self._inputs = None
            self.destroy_subscription(self._dive_times)
        return self._transition(self.stop, "inactive")

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        return self._transition(self.close, "unconfigured")

    def on_shutdown(self, state: object) -> TransitionCallbackReturn:
        if self.state == "active":
            self.on_deactivate(state)
        return self._transition(self.close if self.state == "inactive" else lambda: None, "finalized")

    def _transition(self, step: Callable[[], None], state: str) -> TransitionCallbackReturn:
        try:
            step()
        except Exception as error:  # noqa: BLE001 (rclpy would swallow it without a word)
            self._failure = described(error)
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self.state, self._failure = state, ""
        return TransitionCallbackReturn.SUCCESS

    def _receive(self, message: Message) -> None:
        try:
            for record in decode(message):
                if jump := self.watch.add(record):
                    self.fault(jump)
                self.take(record)
        except Exception as error:  # noqa: BLE001 (no message may end the dive)
            self.fault(f"bad message on {message.channel.topic}: {described(error)}")

    def _follow(self, header: Header) -> None:
        """Take the dive's time from a source that waits for this node, and say that it has been reached."""
        if self._inputs and not self.dive_clock.is_following:
            self._inputs.match_publishers()
        self.dive_clock.follow(stamp_ns(header) / SECOND_NS)
        self._reached.publish(Header(stamp=header.stamp, frame_id=self.get_name()))

    def _tick(self) -> None:
        if self.dive_clock.is_following and not self.count_publishers(DIVE_CLOCK):
            self.dive_clock.release()
        if self._inputs:
            self._inputs.match_publishers()
            self.tick()
        self._publish_diagnostics()

    def _declare_settings(self) -> None:
        for name, about in (*settings.fields(settings.Settings), *settings.fields(settings.NodeSettings)):
            # Typed by the schema rather than by ROS, which would refuse 3 for 3.0.
            descriptor = ParameterDescriptor(description=about.description, dynamic_typing=True)
            if self.has_parameter(name):
                self.set_descriptor(name, descriptor)
            else:
                self.declare_parameter(name, about.default, descriptor)

    def _set_parameters(self, parameters: list[Any]) -> SetParametersResult:
        running = self.state != "unconfigured"
        values = {parameter.name: parameter.value for parameter in parameters}
        try:
            wanted = settings.parse(parameter_values(self) | values)[0]
        except SeafindError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if running and (fixed := sorted(values.keys() - settings.LIVE)):
            return SetParametersResult(
                successful=False, reason=f"{fixed[0]} is read at configure: clean the node up first"
            )
        if running:
            self.settings = wanted
            self.retune()
        return SetParametersResult(successful=True)

    def _publish_diagnostics(self) -> None:
        """Once a second, and at once when a new kind of trouble shows."""
        now_s, is_active = time.monotonic(), self.state == "active"
        if is_active:
            health = self.health()
            health.warnings[:0] = self.watch.troubles()
        else:
            health = Health([] if self._failure else [self.state])
        errors = [*filter(None, [self._failure]), *health.errors]
        lasting = [*errors, *health.warnings]
        since_s = self.dive_clock.now_s() - RECENT_S
        recent = {kind: text for kind, (at_s, text) in list(self._recent.items()) if at_s > since_s}
        for trouble in set(lasting) - self._reported:
            self.get_logger().warning(trouble)
        fresh = {*lasting, *recent} - self._reported
        self._reported = {*lasting, *recent}
        if not fresh and now_s - self._reported_s < 1 - TICK_S / 2:
            return
        self._reported_s = now_s
        figures = {"state": self.state, "dive": self.dive, "faults": self._faults} | health.figures
        status = DiagnosticStatus(
            level=_level(errors, self._reported),
            name=self.get_fully_qualified_name(),
            message="; ".join([*recent.values(), *lasting]) or "OK",
            hardware_id="seafind",
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)
