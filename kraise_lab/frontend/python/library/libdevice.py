"""``cuda.libdevice`` and ``cuda.fp16``."""
