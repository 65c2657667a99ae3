# For --cluster on PBS. The settings under `pbs` are dask-jobqueue's; see docs/cluster.md.
jobs: 2
pbs:
  cores: 1 # per job, with a worker on each
  memory: 2GB # per job
  walltime: "2:00:00"
  # queue: workq
  # account: my-project
  # job-script-prologue: ["module load python"]
  # interface: ib0
