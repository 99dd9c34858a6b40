"""The ``%%gpukernel`` and ``%gpukernel`` magics. They parse their line and hand over to ``cell``."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, needs_local_scope, no_var_expand

from kraise_lab.errors import CompileError, KraiseError, cell_name
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.notebook.advice import reword
from kraise_lab.notebook.body import Body, lines_above
from kraise_lab.notebook.cell import Cell, Launching
from kraise_lab.notebook.existing import ExistingKernel
from kraise_lab.notebook.flags import completions
from kraise_lab.notebook.line import parse_line
from kraise_lab.notebook.screen import Screen, current_screen
from kraise_lab.versions import of_ipython
from kraise_lab.view import Overview, View, diagnostics


@magics_class
class GpuKernelMagics(Magics):
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.view: View | None = None
        self.overview: Overview | None = None
        self._bodies: dict[str, Body] = {}
        """By the names of their kernels."""

    @no_var_expand
    @cell_magic
    def gpukernel(self, line: str, body: str) -> None:
        """Compile a GPU kernel, check its launch, run it if no error is found, and show the result.

        The cell holds Python in the numba.cuda dialect, or CUDA C++. Each kernel is bound to its name.
        The line is the launch, then flags. Its expressions are Python, evaluated in the notebook::

            %%gpukernel block_sum[4, 32](out, x)
            %%gpukernel block_sum<<<4, 32>>>(out, x, n) --expect "out=x.reshape(4, 32).sum(1)"
            %%gpukernel square(y, x) --ndrange x.size

        With no launch, the cell only defines its kernels.

        Flags::

            --backend NAME            where it runs, such as cpu, xla or cuda; by default auto
            --ndrange N, --block B    launch by number of items
            --expect "y=x**2"         compare an argument afterwards with an expression; repeatable
            --like "k[4, 32](y, x)"   compare the outputs with those of another launch, which runs on copies
            --sweep n=1:200           check for each value of a variable, and show the smallest that fails
            --gpu NAME                the GPU that occupancy is computed for, such as T4 or H100
            --show NAME               open a panel, or compute a part now: timeline, repairs, profile, ptx...
            --thread "5 of 2"         step through thread 5 of block 2, or of block 0 if none is given
            --origin "y[3]"           show who wrote that element, on which lines, and from which inputs
            -D NAME=VALUE             a macro or a constant; repeatable
            --lang python|cuda        override the detected language
            --no-run                  only inspect
            --check always|warn       check every block, however large the launch; or run in spite of errors
            --no-check                skip the checker
            --strict                  raise on error findings, and on a failed --expect or --like
        """
        self.view = self.overview = None
        running = self.shell.displayhook.exec_result
        offset = lines_above((running and running.info.raw_cell) or "")
        parsed, screen = parse_line(line), current_screen()
        source = Body(body, cell_name(running and running.execution_count, offset), parsed.lang)
        try:
            self._run(Cell(parsed, line, source, self.shell.user_ns, screen), body, screen)
        finally:
            self._bodies |= dict.fromkeys(source.kernel_names, source)

    @no_var_expand
    @needs_local_scope
    @line_magic("gpukernel")  # type: ignore[arg-type]
    def launch(self, line: str, local_ns: Mapping[str, Any]) -> None:
        """Launch a kernel that exists already, as ``%%gpukernel`` would, and with its flags::

        %gpukernel block_sum[8, 32](out, x) --expect "out=x.reshape(8, 32).sum(1)"
        """
        self.view = self.overview = None
        screen = current_screen()
        launching = ExistingKernel(parse_line(line), line, self._bodies, self.shell.user_ns, local_ns, screen)
        self._run(launching, "", screen)

    def _run(self, cell: Launching, body: str, screen: Screen) -> None:
        try:
            safely_interrupted(cell.run)()
        except KraiseError as error:
            reword(error, body)
            if isinstance(error, CompileError) and error.span:
                outermost = [error.span, *error.span.chain()][-1]
                numbering = cell.numbering(outermost.source)
                error.line_offset = numbering.offset
                screen.close(diagnostics.of_error(error, numbering))
            raise
        except KeyboardInterrupt as interrupt:
            # IPython shows this in place of the frames of whatever was running.
            vars(interrupt)["_render_traceback_"] = lambda: ["KeyboardInterrupt: the cell was stopped"]
            raise
        finally:
            # Whoever interrupts often does so twice, and the view must not be left waiting for the run.
            stopped_by, is_concluded = sys.exception(), False
            while not is_concluded:
                with suppress(KeyboardInterrupt):
                    self.view, self.overview = cell.view, cell.overview
                    if stopped_by:
                        safely_interrupted(cell.conclude)(stopped_by)
                    screen.close()
                    is_concluded = True


def _complete_flags(before: str) -> list[str]:
    return completions(before) if re.match(r"\s*%%?gpukernel\s", before) else []


def install(shell: InteractiveShell) -> None:
    if "GpuKernelMagics" in shell.magics_manager.registry:
        return
    shell.register_magics(GpuKernelMagics(shell))
    of_ipython.add_completer(shell, _complete_flags)


def installed() -> GpuKernelMagics:
    shell = get_ipython()
    magics = shell and shell.magics_manager.registry.get("GpuKernelMagics")
    if not isinstance(magics, GpuKernelMagics):
        raise KraiseError("the magic is not loaded", hint="run %load_ext kraise_lab")
    return magics
