# CorreGen's Table 1: mismatch alone.
methods: [corregen, candy, divide, infonce, kmeans, dcp, sure, gcfagg, cgcn, roll]
seeds: [0, 1, 2, 3, 4]
noise: [{mismatch: 0}, {mismatch: 0.2}, {mismatch: 0.5}, {mismatch: 0.8}]
published: [corregen-table1]
table_datasets: [scene15-paper, landuse21-paper, caltech101-paper, food101-paper]
# The paper re-aligns every method in chunks of 512. The others here do so by default.
settings:
  sure: {chunk_size: 512}
  roll: {chunk_size: 512}
