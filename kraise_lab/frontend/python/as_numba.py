"""What ``kraise_lab.numba`` changes in the front end, for programs that nobody will edit."""

from kraise_lab.errors import CompileError

error = CompileError
"""It becomes one that is real Numba's TypingError too."""

cuts_range_bounds = False
"""Numba takes ``range(n / 2)``, and cuts the float. Otherwise that is a mistake, as it is in Python."""
