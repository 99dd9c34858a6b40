"""Everything that the tests raise is verified before and after each pass."""

from contextlib import contextmanager
from unittest import mock

from kraise_lab.raising import pipeline
from kraise_lab.raising.verifier import verify


@contextmanager
def verifying_passes():
    run_pass = pipeline.run_pass

    def verified(function, step):
        verify(function)
        verify(result := run_pass(function, step))
        return result

    with mock.patch.object(pipeline, "run_pass", verified):
        yield
