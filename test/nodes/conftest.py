import itertools
import os
import signal
import subprocess
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from seafind_ros.simulation import recording
from seafind_ros.sources.channels import Message

_NAMESPACES = (f"/test{number}" for number in itertools.count())


class Rig:
    """Real node processes in a namespace of their own, and a node in this process to talk to them."""

    def __init__(self, folder):
        self.rclpy, self.folder, self.namespace = import_module("rclpy"), folder, next(_NAMESPACES)
        self.node = self.rclpy.create_node("tester", namespace=self.namespace)
        self.processes, self.statuses, self._started = [], {}, set()
        diagnostics = import_module("diagnostic_msgs.msg").DiagnosticArray
        self.node.create_subscription(
            diagnostics, "/diagnostics", lambda m: self.statuses.update({s.name: s for s in m.status}), 50
        )

    def spawn(self, name, command):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))
        return self.processes[-1]

    def start(self, name, *arguments, **parameters):
        self._started.add(name)
        prefix = import_module("ament_index_python").get_package_prefix("seafind_ros")
        parameters = {"output": self.folder / "out", "dive": "test"} | parameters
        pairs = [part for key, value in parameters.items() for part in ("-p", f"{key.replace('__', '.')}:={value}")]
        return self.spawn(
            name,
            [Path(prefix, "lib/seafind_ros", name), "--ros-args", "-r", f"__ns:={self.namespace}", *arguments, *pairs],
        )

    def restart(self, name, **parameters):
        """Start a node in place of one that was killed, and wait until it is up."""
        for _ in range(30):  # the last words of the old one
            self.rclpy.spin_once(self.node, timeout_sec=0.01)
        self.statuses.clear()
        process = self.start(name, **parameters)
        self.until(lambda: self.health(name).get("state") == "active")
        return process

    def play(self, bag, rate):
        """DDS now and then takes seconds to introduce two processes, which is longer than a short dive."""
        self.until(lambda: all(self.health(name).get("state") == "active" for name in self._started))
        self.start("player", bag=bag, rate=rate)

    def feed(self, survey, rate=1):
        return Feed(self, survey, rate)

    def set(self, node, name, value):
        parameter = import_module("rclpy.parameter").Parameter(name, value=value).to_parameter_msg()
        return self.call(
            import_module("rcl_interfaces.srv").SetParameters, f"{node}/set_parameters", parameters=[parameter]
        ).results[0]

    def stop(self, process):
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        return process.wait(30)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def listen(self, kind, topic):
        heard, qos = [], import_module("rclpy.qos")
        self.node.create_subscription(
            kind, topic, heard.append, qos.QoSProfile(depth=500, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        )
        return heard

    def until(self, condition, timeout_s=90):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, (
                self.statuses,
                [file.read_text() for file in self.folder.glob("*.log")],
            )
            self.rclpy.spin_once(self.node, timeout_sec=0.02)

    def health(self, name):
        status = self.statuses.get(f"{self.namespace}/{name}")
        return (
            {"message": status.message, "level": status.level} | {pair.key: pair.value for pair in status.values}
            if status
            else {"message": ""}
        )

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()


class Feed:
    """A simulated vehicle in this process, whose messages a test can change as they go. It moves only in `until`."""

    def __init__(self, rig, survey, rate):
        self._rig, self._rate, self._entries, self._jumped_s = rig, rate, recording.messages(survey), 0
        self._inputs, self._player = (import_module(f"seafind_ros.nodes.{name}") for name in ("inputs", "player"))
        self.time_s, self.change = 0.0, lambda *entry: [entry]
        channels = {channel for _, channel, _ in itertools.islice(recording.messages(survey), 60)}
        self._publishers = {
            c: rig.node.create_publisher(self._inputs.message_type(c.type), c.topic, self._inputs.qos(c))
            for c in channels
        }
        rig.until(
            lambda: all(p.get_subscription_count() for c, p in self._publishers.items() if c.sensor != "navigation")
        )
        self._wait(1)

    def jump(self, seconds):
        self._jumped_s += seconds

    def until(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s, self._rig.statuses
            entry = next(self._entries)
            self._wait((entry[0] - self.time_s) / self._rate)
            self.time_s = entry[0]
            for _, channel, body in self.change(*entry):
                message = self._player.as_ros(Message(channel, body))
                if hasattr(message, "header"):
                    message.header.stamp.sec += self._jumped_s
                self._publishers[channel].publish(message)

    def _wait(self, seconds):
        due_s = time.monotonic() + seconds
        while (left_s := due_s - time.monotonic()) > 0:
            self._rig.rclpy.spin_once(self._rig.node, timeout_sec=left_s)


@pytest.fixture
def rig(tmp_path):
    if not find_spec("seafind_ros.msg"):
        pytest.skip("the package is not built for ROS 2: use make test")
    rclpy = import_module("rclpy")
    if not rclpy.ok():
        rclpy.init()
    made = Rig(tmp_path)
    yield made
    for process in made.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    made.node.destroy_node()
