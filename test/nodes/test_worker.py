from threading import Event

import pytest

from seafind_ros.nodes.cadence import Cadence
from seafind_ros.nodes.worker import Worker


@pytest.mark.parametrize(("backlog_s", "expected"), [(60, [0, 1, 2, 3, 4]), (0, [0, 4])])
def test_a_burst_is_worked_through_but_overload_skips_to_the_newest(backlog_s, expected):
    done, busy, go = [], Event(), Event()
    worker = Worker(lambda item, _: (busy.set(), go.wait(), done.append(item)), backlog_s)
    worker.submit(0)
    busy.wait()
    for item in range(1, 5):
        worker.submit(item)
    go.set()
    worker.close()
    assert done == expected
    assert worker.dropped == 5 - len(expected)


def test_what_is_skipped_still_comes_in_order_and_the_end_is_announced():
    done, busy, go = [], Event(), Event()
    worker = Worker(
        lambda item, _: (busy.set(), go.wait(), done.append(item)),
        backlog_s=60,
        room=2,
        shed=lambda item: -item,
        finish=lambda: done.append("end"),
    )
    worker.submit(0)
    busy.wait()
    for item in range(1, 5):
        worker.submit(item)
    go.set()
    worker.close()
    assert done == [0, -1, -2, 3, 4, "end"]


def test_gaps_in_the_stamps_count_as_missing_frames():
    cadence = Cadence()
    for stamp in (0, 101, 199, 300, 402, 500, 800, 900, 1100, 90_000):
        cadence.add(stamp)
    assert (cadence.received, cadence.missing) == (10, 3)


def test_camera_info_reveals_a_loss_of_most_frames():
    cadence = Cadence()
    for stamp in range(21):
        cadence.announce(stamp)
        if stamp % 10 == 0:
            cadence.add(stamp)
    assert (cadence.received, cadence.missing) == (3, 18)
