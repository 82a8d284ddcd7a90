"""How a `RecordingPipeline` runs its jobs."""

from collections.abc import Callable
from typing import Literal, Protocol

Stage = Literal["writer", "audio", "video", "database"]
Job = Callable[[], object]


class Scheduler(Protocol):
    """Runs the jobs of each stage in order, on one thread per stage.

    A job's `cost` is in bytes for the writer, and in seconds of programme for audio and video.
    """

    def submit_job(self, stage: Stage, job: Job, cost: float = 0.0) -> None:
        """Queue a job that is never dropped."""

    def try_submit(self, stage: Literal["writer", "audio"], job: Job, cost: float) -> bool:
        """Queue a job, or drop it and return False if the stage is overloaded."""

    def must_shed_video(self) -> bool: ...


class InlineScheduler:
    """Runs each job at once on the calling thread, and sheds nothing."""

    def submit_job(self, stage: Stage, job: Job, cost: float = 0.0) -> None:
        job()

    def try_submit(self, stage: Stage, job: Job, cost: float) -> bool:
        job()
        return True

    def must_shed_video(self) -> bool:
        return False
