"""Grading a whole class: ``kraise-lab grade``."""

from kraise_lab.course.marking.marks import Mark, Sheet
from kraise_lab.course.marking.submissions import Submission, other_files, read_submissions
from kraise_lab.course.marking.supervisor import mark_submission
from kraise_lab.course.marking.tables import as_csv, as_json
from kraise_lab.workers import Limits

__all__ = [
    "Limits",
    "Mark",
    "Sheet",
    "Submission",
    "as_csv",
    "as_json",
    "mark_submission",
    "other_files",
    "read_submissions",
]
