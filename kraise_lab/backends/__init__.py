"""The ways to run a kernel. Each is a folder here, and a row of ``TABLE``."""

from kraise_lab.backends.choice import Choice, Chooser
from kraise_lab.backends.interface import Backend, Tool
from kraise_lab.backends.job import Job, Options, Runner
from kraise_lab.backends.listings import Stage
from kraise_lab.backends.table import AUTO, TABLE, choices, choose, present, stages, under_jax

__all__ = [
    "AUTO",
    "TABLE",
    "Backend",
    "Choice",
    "Chooser",
    "Job",
    "Options",
    "Runner",
    "Stage",
    "Tool",
    "choices",
    "choose",
    "present",
    "stages",
    "under_jax",
]
