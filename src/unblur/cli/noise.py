"""`unblur noise`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import unblur
from unblur.cli.options import FileCommand, KernelOption, Record, Shared
from unblur.core.progress import Progress

if TYPE_CHECKING:
    from unblur.cli.plan import Task


@dataclass(frozen=True, kw_only=True)
class Noise(FileCommand):
    """Measure each picture's noise. It is a standard deviation in the file's units."""

    kernel: KernelOption = None

    def prepare(self, tasks: list[Task]) -> Shared:
        from unblur.cli.arguments import load_kernel

        known = {} if self.kernel is None else {"kernel": load_kernel(self.kernel)}
        return Shared(super().prepare(tasks).keywords | known)

    def work(self, task: Task, shared: Shared, progress: Progress) -> Record:
        from unblur.cli.subject import Subject

        picture = unblur.read(task.source, hdu=self.hdu)
        subject = Subject.of(picture, self, shared.keywords)
        level = unblur.estimate_noise(subject.image, **subject.keywords) * subject.unit
        return {"noise": level, "encoding": subject.keywords["encoding"], "notes": picture.notes}

    def summary(self, record: Record) -> str:
        return f"noise {record['noise']:.4g}"
