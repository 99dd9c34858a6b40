"""Device code: CUDA C++ and LLVM emission, NVRTC, the driver and occupancy."""
