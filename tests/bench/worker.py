"""Runs measurements in another process, so that one that hangs or crashes costs only its own figure."""

import importlib
import multiprocessing
import os
import signal


class Failure(str):
    """Stands where a figure would have been, and says why there is none."""

    @classmethod
    def of(cls, error):
        words = " ".join(str(error).split())[:300]
        return cls(
            f"wrong: {words}"
            if isinstance(error, AssertionError)
            else f"failed: {type(error).__name__}: {words}"
        )


class Worker:
    """The process starts at the first call, and again after it was lost."""

    def __init__(self, timeout, cores=None):
        self.timeout, self.cores, self._process = timeout, cores, None
        self.last_step = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def call(self, module, function, *args):
        """The function gets a callback to announce each step, and each step gets the whole timeout."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end, self.cores), daemon=True)
            self._process.start()
            far_end.close()
        self.last_step = None
        try:
            self._pipe.send((module, function, args))
            while self._pipe.poll(self.timeout):
                finished, value = self._pipe.recv()
                if finished:
                    return value
                self.last_step = value
        except (EOFError, ConnectionError):
            return Failure(f"crashed: exit code {self.stop()}")
        self.stop()
        return Failure(f"too slow: no result in {self.timeout:g} s")

    def stop(self):
        if (process := self._process) is None:
            return None
        self._process = None
        process.kill()
        process.join()
        return process.exitcode


def _serve(pipe, cores):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    while True:
        try:
            module, name, args = pipe.recv()
        except EOFError:
            return
        try:
            result = getattr(importlib.import_module(module), name)(
                lambda step: pipe.send((False, step)), *args
            )
        except Exception as error:
            result = Failure.of(error)
        pipe.send((True, result))
