"""Running work: jobs, executors, shards, outputs, resuming and fingerprints."""
