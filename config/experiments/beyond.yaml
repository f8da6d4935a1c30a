# Our own methods beside k-means, at the noise levels for which CorreGen's scores are published.
methods: [corregen-plus, pair-mixture, kmeans]
seeds: [0, 1, 2]
noise: [{mismatch: 0}, {mismatch: 0.2}, {mismatch: 0.5}, {mismatch: 0.8}, {mismatch: 0.5, corruption: 0.5}]
