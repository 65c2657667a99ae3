# For --cluster on Grid Engine. The settings under `sge` are dask-jobqueue's; see docs/cluster.md.
jobs: 2
sge:
  cores: 1 # per job, with a worker on each
  memory: 2GB # per job
  walltime: "2:00:00"
  resource-spec: h_vmem=8G
  # queue: all.q
  # job-script-prologue: ["module load python"]
  # interface: ib0
