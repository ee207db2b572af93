"""Do the real nodes keep up, over DDS? Run it after `source scripts/env.sh`."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import rclpy
import typer
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from seafind_ros.msg import AnomalyArray, ChangeArray

from seafind_ros.nodes.convert import time_message
from seafind_ros.nodes.inputs import SIGHTINGS_QOS, message_type, qos
from seafind_ros.nodes.player import as_ros
from seafind_ros.process import tune_process
from seafind_ros.records import SECOND_NS
from seafind_ros.replay import build_baseline
from seafind_ros.simulation import recording
from seafind_ros.simulation.sonar import Echoer, Sonar
from seafind_ros.simulation.survey import Survey, Target
from seafind_ros.sources.channels import MOUNTS, Message
from seafind_ros.sources.messages import stamp_ns

LOOP_S = 2.0  # this much of a camera dive is rendered, and sent over and over with fresh stamps
app = typer.Typer()


@app.command()
def camera(seconds: float = 60, rate_hz: float = 5, *, best_effort: bool = False) -> None:
    """2448 x 2048 16-bit Bayer stereo. Every frame holds an object, so every frame needs stereo: the worst case."""
    survey = Survey((Target("box", 1.0, 0, 0.3),), lines=1, line_length_m=1.2, speed_m_s=0.5)
    mounts, *dive = _rendered(replace(survey, size_px=(2448, 2048), bayer=True, frame_rate_hz=rate_hz))
    loop = [entry for entry in dive if 0.2 <= entry[0] < 0.2 + LOOP_S - 1e-6]  # noqa: PLR2004
    sent, latencies_ms = [], []

    def laps() -> Iterator[recording.Entry]:
        yield mounts
        for lap in range(round(seconds / LOOP_S)):
            for time_s, channel, body in loop:
                body.header.stamp = time_message(recording.START_NS + round((lap * LOOP_S + time_s) * SECOND_NS))
                sent.extend([time_s] * channel.is_left_image)
                yield lap * LOOP_S + time_s, channel, body

    def heard(message: AnomalyArray, now_s: float) -> None:
        latencies_ms.append(1000 * (now_s - (stamp_ns(message.header) - recording.START_NS) / SECOND_NS))

    figures = _play(
        "camera_anomaly", [], [mounts, *loop], laps(), (AnomalyArray, "anomalies", heard), best_effort=best_effort
    )
    figures |= {f"latency_p{q}_ms": round(float(np.percentile(latencies_ms, q))) for q in (50, 99)}
    print(json.dumps({"sent": len(sent), "answered": len(latencies_ms)} | figures))


@app.command()
def sidescan(range_m: float = 75, length_m: float = 120) -> None:
    """2 x 2,000 samples at 20 pings a second, past a new object every 13 m."""
    sonar = Sonar(range_m=range_m, samples=2000, rate_hz=20, extent_m=2 * max(length_m, range_m))
    earlier = Survey(camera=False, sonar=sonar, lines=1, line_length_m=length_m, speed_m_s=1.5, altitude_m=range_m / 10)
    new = [
        Echoer("box", east_m, (-1) ** i * range_m * (0.2 + 0.06 * (i % 9)))
        for i, east_m in enumerate(range(8, int(length_m) - 4, 13))
    ]
    dive, delays_s = _rendered(replace(earlier, sonar=replace(sonar, objects=tuple(new)), seed=1)), []

    def heard(message: ChangeArray, now_s: float) -> None:
        delays_s.extend(now_s - change.seabed.centre.x / earlier.speed_m_s for change in message.changes)

    with TemporaryDirectory() as scratch:
        recording.write_bag(earlier, Path(scratch, "bag"))
        build_baseline([Path(scratch, "bag")], Path(scratch, "baseline"))
        figures = _play(
            "sidescan_change", ["-p", f"baseline:={scratch}/baseline"], dive, dive, (ChangeArray, "changes", heard)
        )
    print(
        json.dumps({"objects": len(new), "changes": len(delays_s), "worst_delay_s": round(max(delays_s), 1)} | figures)
    )


def _rendered(survey: Survey) -> list[recording.Entry]:
    return [(time_s, channel, as_ros(Message(channel, body))) for time_s, channel, body in recording.messages(survey)]


def _play(
    name: str,
    options: list[str],
    sample: list[recording.Entry],
    dive: Iterable[recording.Entry],
    output: tuple[Any, str, Callable[[Any, float], None]],
    *,
    best_effort: bool = False,
) -> dict[str, Any]:
    """Send a dive in real time to this node and `contacts`. Each output is heard with the dive's time then."""
    rclpy.init()
    node, health, start_s = rclpy.create_node("benchmark"), {}, 0.0
    publishers = {
        channel: node.create_publisher(
            message_type(channel), channel.topic, qos(channel, reliable=channel == MOUNTS or not best_effort)
        )
        for channel in {channel for _, channel, _ in sample}
    }
    node.create_subscription(*output[:2], lambda message: output[2](message, time.monotonic() - start_s), SIGHTINGS_QOS)
    node.create_subscription(
        DiagnosticArray, "/diagnostics", lambda m: health.update({v.key: v.value for v in m.status[0].values}), 10
    )

    def wait(until_s: float) -> None:
        while (left_s := until_s - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left_s)

    with TemporaryDirectory() as scratch:
        folder, arguments = (
            Path(get_package_prefix("seafind_ros"), "lib/seafind_ros"),
            ["--ros-args", "-p", f"output:={scratch}", *options],
        )
        nodes = {own: psutil.Popen([folder / own, *arguments], stderr=subprocess.DEVNULL) for own in (name, "contacts")}
        try:
            wait(time.monotonic() + 6)
            watched, start_s = nodes | {"publisher": psutil.Process()}, time.monotonic()
            for process in watched.values():
                process.cpu_percent()
            for time_s, channel, body in dive:
                wait(start_s + time_s)
                publishers[channel].publish(body)
            cores = {own: round(process.cpu_percent() / 100, 2) for own, process in watched.items()}
            wait(time.monotonic() + 5)
            peaks = {
                own: int(Path(f"/proc/{p.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1000
                for own, p in nodes.items()
            }
        finally:
            for process in nodes.values():
                process.terminate()
                process.wait()
    rclpy.shutdown()
    counts = {
        key: value for key, value in health.items() if key.endswith(("provider", "dropped", "missing", "sightings"))
    }
    return counts | {"cores": cores, "peak_mb": peaks}


if __name__ == "__main__":
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(1 + os.getpid() % 100)}
    tune_process()
    app()
