# The nine baselines with their own read-outs, at two noise levels for which scores are published.
methods: [bmvc, cgcn, roll, gcfagg, dcp, dccae, mvcln, sure, pvc]
seeds: [0]
noise: [{mismatch: 0}, {mismatch: 0.5}]
final_method: kmeans
published: []
