"""The Python front end: the numba.cuda kernel language, from source to IR."""

from kraise_lab.frontend.python.definition import PythonDefinition, define
from kraise_lab.frontend.python.module import execute, kernel_names
from kraise_lab.frontend.python.syntax import parse

__all__ = ["PythonDefinition", "define", "execute", "kernel_names", "parse"]
