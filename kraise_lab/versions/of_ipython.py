"""IPython, from 7.34, and ipywidgets, from 7.7."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

from IPython.core import completer


def add_completer(shell: Any, complete: Callable[[str], list[str]]) -> None:
    """``complete`` takes the line up to the cursor, and gives what its last word may become."""
    if not hasattr(completer, "context_matcher"):
        shell.set_hook("complete_command", lambda _, event: complete(event.text_until_cursor), re_key=".")
        return

    @completer.context_matcher(priority=10)  # type: ignore[untyped-decorator]
    def matcher(context: completer.CompletionContext) -> Any:
        found = complete(context.text_until_cursor)
        return {
            "completions": [completer.SimpleCompletion(text, type="param") for text in found],
            "matched_fragment": re.split(r"\s", context.text_until_cursor)[-1],
            "suppress": bool(found),
        }

    shell.Completer.custom_matchers.append(matcher)


def widgets() -> list[Any]:
    """Every open widget. It does not load ipywidgets."""
    if (module := sys.modules.get("ipywidgets.widgets.widget")) is None:
        return []
    return list((module._instances if hasattr(module, "_instances") else module.Widget.widgets).values())
