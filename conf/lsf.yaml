# For --cluster on LSF. The settings under `lsf` are dask-jobqueue's; see docs/cluster.md.
jobs: 2
lsf:
  cores: 1 # per job, with a worker on each
  memory: 2GB # per job
  walltime: "2:00"
  # queue: normal
  # project: my-project
  # job-script-prologue: ["module load python"]
  # interface: ib0
