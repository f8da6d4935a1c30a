# CorreGen's Table 1: mismatch alone.
methods: [corregen, infonce, kmeans]
seeds: [0, 1, 2, 3, 4]
noise: [{mismatch: 0}, {mismatch: 0.2}, {mismatch: 0.5}, {mismatch: 0.8}]
