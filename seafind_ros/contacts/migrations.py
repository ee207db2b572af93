"""Brings a dive's store from each earlier format to the next, in place, in the caller's transaction."""

import json
import sqlite3
from collections.abc import Callable
from math import log, tanh
from typing import Any

import numpy as np

from seafind_ros.geometry.plane import LocalPlane

UNRELATED_M2 = 1e8  # between two knots, so that each keeps exactly the position that it had
ASSUMED_MOUNT_M = 0.7


def _from_1(db: sqlite3.Connection, _drift: float) -> None:
    db.execute("ALTER TABLE frames ADD COLUMN smallest_px REAL")
    db.execute("ALTER TABLE frames ADD COLUMN smallest_m REAL")


def _from_2(db: sqlite3.Connection, drift: float) -> None:
    """Format 2 went by the distance run, which stands in for the dive's time."""
    for statement in (
        "ALTER TABLE detections RENAME TO observations",
        "ALTER TABLE observations RENAME COLUMN turn TO result",
        "ALTER TABLE coverage RENAME COLUMN run_m TO time_s",
        "ALTER TABLE track RENAME COLUMN stamp_ns TO time_s",
        "UPDATE track SET time_s = run_m",
        "CREATE TABLE drawn (key TEXT PRIMARY KEY, json TEXT)",
    ):
        db.execute(statement)
    for table, convert in (("observations", _observation), ("contacts", _contact)):
        rows = db.execute(f"SELECT id, json FROM {table}").fetchall()  # noqa: S608
        converted = [(json.dumps(convert(json.loads(text))), id_) for id_, text in rows]
        db.executemany(f"UPDATE {table} SET json = ? WHERE id = ?", converted)  # noqa: S608

    state = json.loads(db.execute("SELECT state FROM dive").fetchone()[0])
    tally = state.setdefault("tally", {})
    tally["results"], tally["observations"] = tally.pop("turns", 0), tally.pop("detections", 0)
    state["in_view"] = [(id_, 0) for id_ in state.get("in_view", ())]
    knots = _knots(db, state.pop("origin", None), drift)
    totals = {name: knots[-1][name] for name in ("reckoned_m", "variance_m2")} if knots else {}
    state["navigation"] = {"frame_id": state.pop("frame_id", ""), "totals": totals}
    db.execute("DELETE FROM knots")
    db.executemany("INSERT INTO knots VALUES (?, ?)", enumerate(map(json.dumps, knots)))
    db.execute("UPDATE dive SET state = ?", (json.dumps(state),))


def _camera_log_odds(rarity: float) -> float:
    return -7.75 + 1.27 * min(rarity, 9.0)


def _change_log_odds(score: float) -> float:
    return 3.5 * tanh(score / 3.5)


def _observation(old: dict[str, Any]) -> dict[str, Any]:
    if "method" in old:
        return old | {"reason": old["method"], "log_odds": _change_log_odds(old["score"])}
    return old | {"log_odds": _camera_log_odds(old["rarity"])}


def _contact(old: dict[str, Any]) -> dict[str, Any]:
    for source, evidence in old["evidence"].items():
        is_camera, strength = source == "camera", evidence["strength"]
        # The sidescan's count did not add to the odds.
        change_log_odds = _change_log_odds(strength) - 0.92 * log(evidence["count"])
        evidence["log_odds"] = _camera_log_odds(strength) if is_camera else change_log_odds
        evidence["sightings"] = [
            {
                "box": view["box"],
                "time_s": view["run_m"],
                "cut": view["cut"],
                "pass_s": 0,
                "shared_sigma_m": ASSUMED_MOUNT_M if is_camera and view["box"]["sigma_m"] >= ASSUMED_MOUNT_M else 0,
            }
            for view in evidence.pop("views")
        ]
    return old | {"vanished": old["vanished"] and "camera" in old["evidence"]}


def _knots(db: sqlite3.Connection, origin: list[float] | None, drift: float) -> list[dict[str, Any]]:
    """An offset and a sigma were interpolated between knots, and sigma rose by the drift from the nearest one."""
    old = [json.loads(text) for (text,) in db.execute("SELECT json FROM knots ORDER BY id")]
    if not (origin and old):
        return []
    runs_m, *columns = np.array([[knot[key] for key in ("run_m", "east_m", "north_m", "sigma_m")] for knot in old]).T
    track = np.array(db.execute("SELECT run_m, east_m, north_m FROM track ORDER BY id").fetchall() or [(0, 0, 0)])
    corners_m = np.unique([*runs_m, *(runs_m[1:] + runs_m[:-1]) / 2, 0, track[-1, 0]])
    east_m, north_m, sigmas_m = (np.interp(corners_m, runs_m, column) for column in columns)
    after = np.searchsorted(runs_m, corners_m)
    neighbours_m = runs_m[np.clip([after - 1, after], 0, len(runs_m) - 1)]
    sigmas_m += drift * np.abs(neighbours_m - corners_m).min(axis=0)
    places_m = np.column_stack([np.interp(corners_m, track[:, 0], track[:, axis]) for axis in (1, 2)])
    geodetic = LocalPlane(*origin).geodetic(places_m + np.column_stack([east_m, north_m])).tolist()
    return [
        {
            "time_s": run_m,
            "place_m": str(complex(*places_m[index].tolist())),
            "reckoned_m": run_m,
            "variance_m2": UNRELATED_M2 * (index + 1),
            "fix": {"latitude": geodetic[index][0], "longitude": geodetic[index][1], "sigma_m": sigmas_m[index]},
        }
        for index, run_m in enumerate(corners_m.tolist())
    ]


MIGRATIONS: dict[int, Callable[[sqlite3.Connection, float], None]] = {1: _from_1, 2: _from_2}
