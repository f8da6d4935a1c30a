"""Networks converted to OpenVINO, which on a CPU is faster than PyTorch. Only `conversion` imports PyTorch."""
