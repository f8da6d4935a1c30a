# CorreGen's Table 3: the ablations.
methods: [corregen, corregen-no-virtual, corregen-no-guide, corregen-no-virtual-no-guide, infonce]
seeds: [0, 1, 2, 3, 4]
noise: [{mismatch: 0}, {mismatch: 0.2, corruption: 0.2}]
published: [corregen-table3]
table_datasets: [scene15-paper, food101-paper]
