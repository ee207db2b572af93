"""A node that drives a pipeline. Its executor only queues records, and a worker thread runs the networks."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from rclpy.duration import Duration

from seafind_ros.contacts import store
from seafind_ros.core.errors import OutputError
from seafind_ros.core.pipeline import Pipeline
from seafind_ros.core.records import Record
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.nodes.base import SeafindNode, described
from seafind_ros.nodes.worker import Worker


class DetectingNode(SeafindNode):
    """A subclass makes `pipeline` and `publisher` in `open`, and `worker` in `start`."""

    sensor: type  # the kind of record whose silence ends a pass
    pipeline: Pipeline[Any]
    publisher: Any
    worker: Worker[Any]

    _is_flushed = True

    def message(self, result: Any) -> Any:
        raise NotImplementedError

    def is_idle(self) -> bool:
        """Whether nothing more is to be expected for now."""
        return self.watch.is_silent(self.sensor)

    def resume(self, navigator: Navigator) -> None:
        """After a restart, take navigation so far from the dive's store."""
        if store.stored_dive(self.folder) == self.dive:
            with suppress(OutputError), closing(store.Store(self.folder / store.FILE)) as stored:
                stored.restore(navigator)

    def take(self, record: Record) -> None:
        if isinstance(record, self.sensor):
            self._is_flushed = False
        self._submit(self.pipeline.add(record))

    def tick(self) -> None:
        if not self._is_flushed and self.is_idle():
            self._is_flushed = True
            self._submit(self.pipeline.flush())
            self.worker.flush()

    def stop(self) -> None:
        self._submit(self.pipeline.flush())
        self.worker.close()
        self.publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self.destroy_publisher(self.publisher)
        self.pipeline.close()

    def process(self, work: object, waited_s: float) -> None:
        self._publish(lambda: self.pipeline.process(work, waited_s))

    def finish(self) -> None:
        self._publish(self.pipeline.finish)

    def _submit(self, work: Iterable[object]) -> None:
        for item in work:
            self.worker.submit(item)

    def _publish(self, step: Callable[[], Sequence[object]]) -> None:
        """Runs on the worker's thread."""
        try:
            for result in step():
                self.publisher.publish(self.message(result))
        except Exception as error:  # noqa: BLE001 (no frame or swath may end the search)
            self.fault(f"the search failed: {described(error)}")
