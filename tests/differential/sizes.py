"""Sends small kernels down the raiser's paths for large launches."""

from unittest import mock


def as_if_large():
    from kraise_lab.raising import costs

    return mock.patch.multiple(
        costs, LARGE_ARRAY=2, MANY_RESULTS=2, CHUNK_ELEMENTS=16, _ALWAYS_FITS=64, _SHARE_OF_STRAGGLERS=2
    )
