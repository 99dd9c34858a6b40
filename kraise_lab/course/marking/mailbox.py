"""The files through which a worker gets its job and hands back its marks. A pipe would also carry prints."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from kraise_lab.course.marking.marks import Mark


@dataclass(frozen=True)
class Job:
    choices: list[str]
    """For ``catalogue.select``."""
    answers: dict[str, str]
    seed: int


@dataclass(frozen=True)
class Mailbox:
    folder: Path

    @property
    def ready(self) -> Path:
        """It appears when the worker has started, so that starting is not charged to the first answer."""
        return self.folder / "ready"

    def mark_file(self, number: int) -> Path:
        return self.folder / f"mark-{number}.json"

    def write_job(self, job: Job) -> None:
        self._write(self.folder / "job.json", job)

    def read_job(self) -> Job:
        return Job(**json.loads((self.folder / "job.json").read_bytes()))

    def write_mark(self, number: int, mark: Mark) -> None:
        self._write(self.mark_file(number), mark)

    def read_mark(self, number: int) -> Mark:
        return Mark(**json.loads(self.mark_file(number).read_bytes()))

    def _write(self, path: Path, record: Job | Mark) -> None:
        draft = self.folder / "draft"
        draft.write_text(json.dumps(asdict(record)), encoding="ascii")
        draft.replace(path)
