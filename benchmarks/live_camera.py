"""Do the nodes keep up with full-size raw stereo? Run it after `source scripts/env.sh`."""

import json
import os
import subprocess
import time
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
from seafind_ros.msg import AnomalyArray

from seafind_ros.nodes.convert import time_message
from seafind_ros.nodes.inputs import SIGHTINGS_QOS, message_type, qos
from seafind_ros.nodes.player import as_ros
from seafind_ros.process import tune_process
from seafind_ros.records import SECOND_NS
from seafind_ros.simulation import recording
from seafind_ros.simulation.survey import Survey, Target
from seafind_ros.sources.messages import MOUNTS, Message, stamp_ns

LOOP_S = 2.0  # this much of a dive is rendered, and sent over and over with fresh stamps


def main(seconds: float = 60, rate_hz: float = 5, *, best_effort: bool = False) -> None:
    """Every frame holds an object, so every frame needs stereo: the worst case."""
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(1 + os.getpid() % 100)}
    tune_process()
    survey = Survey((Target("box", 1.0, 0, 0.3),), lines=1, line_length_m=1.2, speed_m_s=0.5)
    survey = replace(survey, size_px=(2448, 2048), bayer=True, frame_rate_hz=rate_hz)
    loop = [
        (time_s, channel, as_ros(Message(channel, body)))
        for time_s, channel, body in recording.messages(survey)
        if 0.2 <= time_s < 0.2 + LOOP_S - 1e-6 or channel == MOUNTS  # noqa: PLR2004
    ]

    rclpy.init()
    node = rclpy.create_node("benchmark")
    publishers = {
        c: node.create_publisher(message_type(c), c.topic, qos(c, reliable=c == MOUNTS or not best_effort))
        for c in {c for _, c, _ in loop}
    }
    sent: dict[int, float] = {}
    latencies_ms: list[float] = []
    health: dict[str, Any] = {}

    def answered(message: AnomalyArray) -> None:
        latencies_ms.append(1000 * (time.monotonic() - sent[stamp_ns(message.header)]))

    def wait(until_s: float) -> None:
        while (left_s := until_s - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left_s)

    node.create_subscription(AnomalyArray, "anomalies", answered, SIGHTINGS_QOS)
    node.create_subscription(
        DiagnosticArray, "/diagnostics", lambda m: health.update({v.key: v.value for v in m.status[0].values}), 10
    )
    with TemporaryDirectory() as output:
        folder = Path(get_package_prefix("seafind_ros"), "lib/seafind_ros")
        processes = {
            name: psutil.Popen([folder / name, "--ros-args", "-p", f"output:={output}"], stderr=subprocess.DEVNULL)
            for name in ("camera_anomaly", "contacts")
        }
        try:
            wait(time.monotonic() + 6)
            watched = processes | {"publisher": psutil.Process()}
            for process in watched.values():
                process.cpu_percent()
            publishers[MOUNTS].publish(loop.pop(0)[2])
            start_s = time.monotonic()
            for lap in range(round(seconds / LOOP_S)):
                for time_s, channel, body in loop:
                    wait(start_s + lap * LOOP_S + time_s)
                    body.header.stamp = time_message(recording.START_NS + round((lap * LOOP_S + time_s) * SECOND_NS))
                    if channel.is_left_image:
                        sent[stamp_ns(body.header)] = time.monotonic()
                    publishers[channel].publish(body)
            cores = {name: round(process.cpu_percent() / 100, 2) for name, process in watched.items()}
            wait(time.monotonic() + 4)
            peaks = {name: _peak_mb(process.pid) for name, process in processes.items()}
        finally:
            for process in processes.values():
                process.terminate()
                process.wait()
    figures = {"sent": len(sent), "answered": len(latencies_ms), "provider": health["provider"]}
    figures |= {key: int(health[key]) for key in ("frames_dropped", "frames_missing", "sightings")}
    figures |= {f"latency_p{q}_ms": round(float(np.percentile(latencies_ms, q))) for q in (50, 99)}
    print(json.dumps(figures | {"cores": cores, "peak_mb": peaks}))
    rclpy.shutdown()


def _peak_mb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1000


if __name__ == "__main__":
    typer.run(main)
