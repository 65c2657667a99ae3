# For --cluster on HTCondor. The settings under `htcondor` are dask-jobqueue's; see docs/cluster.md.
jobs: 2
htcondor:
  cores: 1 # per job, with a worker on each
  memory: 2GB # per job
  disk: 2GB
  # job-script-prologue: ["module load python"]
  # interface: ib0
