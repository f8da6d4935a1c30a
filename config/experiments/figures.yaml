# The figures of CorreGen's paper and CANDY's poster. What a figure does not set is as at the top.
methods: [corregen, candy]
seeds: [0]
noise: [{mismatch: 0.2}]
published: []
figures:
  targets: {}
  curves: {}
  confidence:
    methods: [candy]
    noise: [{mismatch: 0.2}, {mismatch: 0.5}]
  corruption:
    methods: [corregen, candy, divide, infonce, kmeans]
    noise:
      - {mismatch: 0.2, corruption: 0}
      - {mismatch: 0.2, corruption: 0.2}
      - {mismatch: 0.2, corruption: 0.4}
      - {mismatch: 0.2, corruption: 0.6}
      - {mismatch: 0.2, corruption: 0.8}
      - {mismatch: 0.5, corruption: 0}
      - {mismatch: 0.5, corruption: 0.2}
      - {mismatch: 0.5, corruption: 0.4}
      - {mismatch: 0.5, corruption: 0.6}
      - {mismatch: 0.5, corruption: 0.8}
  sweeps:
    methods: []
    noise: [{mismatch: 0.2, corruption: 0.2}]
    sweeps:
      - {method: corregen, settings: {rho: [0.1, 0.2, 0.3, 0.4, 0.5], guide_m: [2, 5, 10, 20, 50]}}
      - {method: corregen, settings: {rho: [0.1, 0.2, 0.3, 0.4, 0.5], sinkhorn_iterations: [10, 50, 100, 500, 1000]}}
