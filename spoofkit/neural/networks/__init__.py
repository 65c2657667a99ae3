"""The built-in networks, a `NetworkSpec` per module. Importing them does not import torch."""
