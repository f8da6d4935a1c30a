"""Pretrained networks."""

# Small batches stay in a CPU's cache and need less padding.
CPU_BATCH_SIZE = 8
# An image decoded at this many times the network's size gives its vector to a cosine of 0.9995.
OVERSAMPLING = 3
