"""What a front end hands to the runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from kraise_lab.errors import Source, Span
from kraise_lab.frontend.moment import Moment
from kraise_lab.ir import ArgumentType, Program


class Definition(Protocol):
    """One kernel of either language, not yet tied to argument types."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> Source: ...

    @property
    def span(self) -> Span: ...

    @property
    def parameter_names(self) -> tuple[str, ...]: ...

    def device_arrays(self) -> Mapping[str, object]:
        """Those that it captures, by name. Its programs take them after their own parameters."""

    def lower(self, signature: Sequence[ArgumentType], records: bool = False) -> Program:
        """Raises CompileError, or LaunchError if the types do not fit. The same object comes back for
        the same signature until the definition is stale. The runtime converts each scalar argument to
        its ``ScalarParam.dtype``, and passes C++ pointers as flat arrays.

        With ``records`` the program also says what each source variable holds after each statement.
        """

    def lower_without_arguments(self) -> Program | None:
        """For a cell with no launch: the declared types, or a guess. None if the guess does not compile."""

    def is_stale(self) -> bool:
        """Whether a captured constant or helper has changed, so that ``lower`` would compile afresh.

        It is asked on every launch, so it must be cheap.
        """

    def moment(self) -> Moment:
        """All that compiling has captured so far, as it is now."""
