"""Every file format: audio, data directories, archives, models, keys and scores."""
