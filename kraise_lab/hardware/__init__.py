"""GPUs on paper: their limits, and how a kernel would occupy them. None need be present."""
