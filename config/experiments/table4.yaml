# CorreGen's Table 4: each data set's category-level mismatch rate. It follows from the labels, and stands in the notes.
methods: [kmeans]
seeds: [0]
noise: [{mismatch: 0}]
final_method: none
published: []
table_datasets: [scene15-paper, landuse21-paper, caltech101-paper, food101-paper]
