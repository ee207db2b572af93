"""A thread for slow work, so that the executor never waits for it."""

import time
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Worker(Generic[T]):
    """Works in order through a short burst. Once it is `backlog_s` behind, it skips to the newest item.

    `work` is also told how long each item has waited. Given `shed`, what is skipped still comes to `work`, but as
    `shed` leaves it: small, and quickly dealt with.
    """

    def __init__(
        self,
        work: Callable[[T, float], None],
        backlog_s: float,
        room: int = 16,
        shed: Callable[[T], T] | None = None,
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        self._work, self._shed, self._finish, self._backlog_s, self._room = work, shed, finish, backlog_s, room
        self.dropped = 0
        self._queue: deque[tuple[float, T]] = deque()
        self._skipped: deque[tuple[float, T]] = deque()  # all older than those in the queue
        self._changed, self._closed, self._flushing = Condition(), False, False
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, item: T) -> None:
        with self._changed:
            self._queue.append((time.monotonic(), item))
            self._keep_newest(self._room)
            self._flushing = False
            self._changed.notify()

    def flush(self) -> None:
        """Have `finish` called once the queue is empty, unless more comes first."""
        with self._changed:
            self._flushing = True
            self._changed.notify()

    def close(self) -> None:
        """Finish what is queued, and end."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _keep_newest(self, count: int) -> None:
        while len(self._queue) > count:
            submitted_s, item = self._queue.popleft()
            self.dropped += 1
            if self._shed:
                self._skipped.append((submitted_s, self._shed(item)))

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed or self._flushing)
                if self._queue and time.monotonic() - self._queue[0][0] > self._backlog_s:
                    self._keep_newest(1)
                entry = (self._skipped or self._queue).popleft() if self._queue else None
                closed = self._closed
                if entry is None:
                    self._flushing = False
            if entry:
                self._work(entry[1], time.monotonic() - entry[0])
                continue
            self._finish()
            if closed:
                return
