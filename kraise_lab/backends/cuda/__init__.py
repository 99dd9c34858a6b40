"""CUDA C++, compiled by NVRTC and launched through the driver."""
