"""What the lifecycle nodes share: parameters, start and stop, inputs and diagnostics."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Event
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node

from seafind_ros import settings
from seafind_ros.dives import dive_folder, new_dive_id
from seafind_ros.errors import SeafindError
from seafind_ros.nodes.inputs import Inputs
from seafind_ros.records import Record
from seafind_ros.sources.messages import Channel, Message, decode

RECENT_S = 5.0  # how long a passing fault stays in the diagnostics, and the least time between two warnings
Health = tuple[list[str], dict[str, object]]  # what is wrong, and figures


def parameter_values(node: Node) -> dict[str, Any]:
    return {name: p.value for name, p in node.get_parameters_by_prefix("").items() if p.value is not None}


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, SeafindError | OSError) else repr(error)


class SeafindNode(LifecycleNode):
    """A subclass loads in `open`, works between `start` and `stop`, and lets go in `close`."""

    channels: Iterable[Channel] = ()

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._declare_settings()
        self.settings, self.options = settings.parse(parameter_values(self))
        self.dive, self.folder = "", Path()
        self.state = "unconfigured"
        self._failure, self._fault, self._fault_s, self._faults = "", "", -RECENT_S, 0
        self._logged: set[str] = set()
        self._inputs: Inputs | None = None
        self.add_on_set_parameters_callback(self._check_parameters)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._every(1.0, self._publish_diagnostics)
        self._every(0.25, lambda: self.tick() if self.state == "active" else None)
        self._every(0.5, lambda: self._inputs.match_publishers() if self._inputs else None)

    def open(self) -> None: ...
    def start(self) -> None: ...
    def take(self, record: Record) -> None: ...
    def tick(self) -> None: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...
    def health(self) -> Health:
        raise NotImplementedError

    def fault(self, text: str) -> None:
        """Report something that the node lives through."""
        self._fault, self._fault_s, self._faults = text, time.monotonic(), self._faults + 1
        self.get_logger().warning(text, throttle_duration_sec=RECENT_S)

    def provider_troubles(self, provider: str) -> list[str]:
        unasked = provider == "cpu" and self.settings.inference.provider != "cpu"
        return [
            "no GPU provider loaded, so inference runs on the CPU (set inference.provider: cpu if that is meant)"
        ] * unasked

    def run(self, stop: Event) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        try:
            if self.options.autostart:
                for transition in (self.trigger_configure, self.trigger_activate):
                    if transition() != TransitionCallbackReturn.SUCCESS:
                        raise SeafindError(self._failure)
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.25)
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
            self.start()
            self._inputs = Inputs(self, self.channels, self._receive)

        return self._transition(activate, "active")

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        if self._inputs:
            self._inputs.close()
            self._inputs = None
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
            self._failure = _described(error)
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self.state, self._failure = state, ""
        return TransitionCallbackReturn.SUCCESS

    def _receive(self, message: Message) -> None:
        try:
            for record in decode(message):
                self.take(record)
        except Exception as error:  # noqa: BLE001 (no message may end the dive)
            self.fault(f"bad message on {message.channel.topic}: {_described(error)}")

    def _every(self, period_s: float, callback: Callable[[], None]) -> None:
        # On the steady clock, so that health is still reported while a replay's /clock stands still.
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _declare_settings(self) -> None:
        for name, field in (*settings.fields(settings.Settings), *settings.fields(settings.NodeSettings)):
            # Typed by the schema rather than by ROS, which would refuse 3 for 3.0.
            descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
            if self.has_parameter(name):
                self.set_descriptor(name, descriptor)
            else:
                self.declare_parameter(name, field.default, descriptor)

    def _check_parameters(self, parameters: list[Any]) -> SetParametersResult:
        if self.state != "unconfigured":
            return SetParametersResult(
                successful=False, reason="settings are read at configure: clean the node up first"
            )
        try:
            settings.parse(parameter_values(self) | {parameter.name: parameter.value for parameter in parameters})
        except SeafindError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _publish_diagnostics(self) -> None:
        troubles, figures = self.health() if self.state == "active" else ([self._failure or self.state], {})
        for trouble in set(troubles) - self._logged:
            self.get_logger().warning(trouble)
        self._logged = set(troubles)
        if time.monotonic() - self._fault_s < RECENT_S:
            troubles.insert(0, self._fault)
        figures = {"state": self.state, "dive": self.dive, "faults": self._faults} | figures
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR
            if self._failure
            else DiagnosticStatus.WARN
            if troubles
            else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message="; ".join(troubles) or "OK",
            hardware_id="seafind",
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)
