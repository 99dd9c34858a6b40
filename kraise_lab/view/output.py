"""A report as a notebook saves it."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kraise_lab.view.document import Page


@dataclass(frozen=True)
class Output:
    key: str
    """Ties its HTML to its script, and to its live view."""
    html: str
    text: str
    metadata: Mapping[str, Any]

    @property
    def data(self) -> dict[str, str]:
        return {"text/html": self.html, "text/plain": self.text}

    @property
    def stored_size(self) -> int:
        """A notebook stores each line of a text as an indented string of its own."""
        return len(json.dumps([self.data, self.metadata])) + 12 * (self.html + self.text).count("\n")

    def self_contained(self) -> str:
        from kraise_lab.view.script import for_saved

        return f"<div>{self.html}<script>{for_saved(self.key, self.html)}</script></div>"


def new_key() -> str:
    return secrets.token_hex(6)


def output_of(page: Page, key: str, text: str, metadata: Mapping[str, Any]) -> Output:
    # Imported here, so that a view in a terminal costs no more than its text.
    from kraise_lab.view.page import saved

    return Output(key, saved(page, key), text, metadata)
