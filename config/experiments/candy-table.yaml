# The table on CANDY's poster, with its anchor for Scene15 and its chunk size.
methods: [candy, divide, divide-own-readout, kmeans, dccae, bmvc, pvc, mvcln, sure, gcfagg, cgcn]
seeds: [0, 1, 2, 3, 4]
noise: [{mismatch: 0}, {mismatch: 0.2}, {mismatch: 0.5}, {mismatch: 0.8}]
settings:
  candy: {chunk_size: 1024}
  divide: {chunk_size: 1024}
  dccae: {chunk_size: 1024}
  gcfagg: {chunk_size: 1024}
  cgcn: {chunk_size: 1024}
datasets:
  scene15-paper: {views: [0, 1]}
published: [candy-poster]
table_datasets: [scene15-paper, caltech101-paper, landuse21-paper, reuters-paper, nuswide-paper]
