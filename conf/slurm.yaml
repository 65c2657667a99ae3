# For --cluster on Slurm. The settings under `slurm` are dask-jobqueue's; see docs/cluster.md.
jobs: 2
slurm:
  cores: 1 # per job, with a worker on each
  memory: 2GB # per job
  walltime: "2:00:00"
  # queue: short
  # account: my-project
  # job-extra-directives: ["--constraint=avx512"]
  # job-script-prologue: ["module load python"]
  # interface: ib0
