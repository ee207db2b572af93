"""A thread for slow work, so that the executor never waits for it."""

import time
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Worker(Generic[T]):
    """Works in order through a short burst. Once it is `backlog_s` behind, it skips to the newest item."""

    def __init__(self, work: Callable[[T], None], backlog_s: float, room: int = 16) -> None:
        self._work, self._backlog_s = work, backlog_s
        self._queue: deque[tuple[float, T]] = deque(maxlen=room)
        self._changed, self._closed = Condition(), False
        self.dropped = 0
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, item: T) -> None:
        with self._changed:
            self.dropped += len(self._queue) == self._queue.maxlen
            self._queue.append((time.monotonic(), item))
            self._changed.notify()

    def close(self) -> None:
        """Finish what is queued, and end."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if not self._queue:
                    return
                submitted_s, item = self._queue.popleft()
                if self._queue and time.monotonic() - submitted_s > self._backlog_s:
                    self.dropped += len(self._queue)
                    item = self._queue.pop()[1]
                    self._queue.clear()
            self._work(item)
