# Each rule asks for memory, time and GPUs by the size of its input. Add your partition and account with
# --default-resources slurm_partition=NAME slurm_account=NAME
executor: slurm
jobs: 100
# A job that Slurm preempts goes back into its queue, and a training then resumes from its checkpoint.
slurm-requeue: true
# A job that fails is tried again with more memory and time.
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
