"""The torch modules of the built-in networks. Their attribute names are those of the published checkpoints."""
