# Three cells of CorreGen's Tables 1 and 2, at full length: enough to check the implementation on a CPU.
methods: [corregen, kmeans]
seeds: [0, 1, 2]
noise: [{mismatch: 0}, {mismatch: 0.5}, {mismatch: 0.2, corruption: 0.2}]
