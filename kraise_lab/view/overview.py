"""What a cell with no launch shows: its kernels, and whatever can be said of them without arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kraise_lab import ir
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.view import diagnostics, words
from kraise_lab.view.document import Block, Linked, Page, Paragraph, Tab, Tabs, Tone, Verdict
from kraise_lab.view.output import Output, output_of
from kraise_lab.view.panes import listing_pane, source_pane
from kraise_lab.view.source import Numbering
from kraise_lab.view.text import findings_text
from kraise_lab.view.verdict import tally

if TYPE_CHECKING:
    from kraise_lab.check import Finding, Report

_MOST_KERNELS = 4
_MOST_FINDINGS = 8
_MOST_LINES = 800
"""Of all its listings together. It has no live form."""


class Overview:
    def __init__(
        self, kernels: Mapping[str, Kernel], others: Sequence[str], numbering: Numbering, check: bool = True
    ) -> None:
        """``others`` are the names of the cell's device functions, and of templates, which need arguments."""
        self._names = [*kernels, *others]
        self._kernels = kernels
        self._numbering = numbering
        programs = {name: kernel.program_without_arguments() for name, kernel in kernels.items() if check}
        self._programs = {name: program for name, program in programs.items() if program}
        self._untyped = [name for name, program in programs.items() if not program]
        self.reports: dict[str, Report] = {name: kernels[name].check() for name in self._programs}

    @property
    def findings(self) -> list[Finding]:
        return [finding for report in self.reports.values() for finding in report.findings]

    def _verdict(self) -> Verdict:
        subject = words.clip(", ".join(self._names), 120) or "This cell"
        if not self._names:
            return Verdict("muted", subject, "defines no kernel", ())
        tone: Tone = "warning" if self.findings else "muted"
        found = f", with {tally(self.findings)}" * bool(self.findings)
        return Verdict(
            tone, subject, f"defined{found}", ["not run, as there is no launch"] * bool(self._kernels)
        )

    def _advice(self) -> list[str]:
        name, kernel = next(iter(self._kernels.items()))
        sizes = "[blocks, threads]" if kernel.language == "python" else "<<<blocks, threads>>>"
        launch = words.clip(f"%%gpukernel {name}{sizes}({', '.join(kernel.own_names)})", 200)
        unknown = [words.clip(name, 60) for name in self._untyped[:_MOST_KERNELS]]
        return [
            *[f"{words.listed(unknown)} could not be compiled without the types of the arguments."]
            * bool(unknown),
            f"Races, bounds and the rest depend on a launch. Give one to check for them: `{launch}`",
        ]

    def output(self, key: str) -> Output:
        page = Page(self._verdict(), [self._tabs()] if self._kernels else [])
        return output_of(page, key, str(self), diagnostics.of_findings(self.findings, self._numbering))

    def _tabs(self) -> Tabs:
        from kraise_lab.view.panels.findings import finding_card

        checks: list[Block] = [
            finding_card(finding, self._numbering) for finding in self.findings[:_MOST_FINDINGS]
        ]
        checks += [Paragraph(text, "muted") for text in self._advice()]
        tabs = [Tab("checks", "Checks", checks, str(len(self.findings) or ""), "warning")]
        if listings := {
            name: ir.listing(program) for name, program in list(self._programs.items())[:_MOST_KERNELS]
        }:
            most = _MOST_LINES // len(listings)
            python = self._numbering.own.language == "python"
            title, offset = "Kernel IR" + ", for guessed types" * python, self._numbering.offset
            stages = [
                Tab(str(n), words.clip(name, 40), [listing_pane(listing, title, "", offset, most)])
                for n, (name, listing) in enumerate(listings.items())
            ]
            source = source_pane(self._numbering, listings.values(), most)
            tabs.append(Tab("code", "IR", [Linked(source, Tabs("Kernels", stages, "0"), offset)]))
        return Tabs("Panels", tabs, "checks")

    def __repr__(self) -> str:
        findings = findings_text(self.findings[:_MOST_FINDINGS], self._numbering.offset)
        return words.printable("\n\n".join([str(self._verdict()), *findings]))
