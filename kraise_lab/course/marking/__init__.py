"""Judging each answer in a process of its own, for ``%%exercise`` and for ``kraise-lab grade``."""

from kraise_lab.course.marking.journal import Journal
from kraise_lab.course.marking.marks import Mark, Reply, Sheet
from kraise_lab.course.marking.roll import Roll, usual_jobs
from kraise_lab.course.marking.submissions import Answer, Submission, other_files, read_submissions
from kraise_lab.course.marking.supervisor import Grader, Question
from kraise_lab.course.marking.tables import as_csv, as_json
from kraise_lab.workers import Limits

__all__ = [
    "Answer",
    "Grader",
    "Journal",
    "Limits",
    "Mark",
    "Question",
    "Reply",
    "Roll",
    "Sheet",
    "Submission",
    "as_csv",
    "as_json",
    "other_files",
    "read_submissions",
    "usual_jobs",
]
