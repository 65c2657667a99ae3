"""Dividing a run into shards that separate processes compute without communicating."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spoofkit.errors import DataError
from spoofkit.runtime.shard_manifest import ShardManifest


@dataclass(frozen=True)
class Shard:
    """One of the shards of a run.

    Attributes
    ----------
    index : int
        The shard's number, from 1 to `count`.
    count : int
        The number of shards in the run.
    command_name : str
        The command that runs.
    settings_digest : str
        A digest of the settings and inputs that all shards must have in common.
    """

    index: int
    count: int
    command_name: str
    settings_digest: str

    def select_items[T](self, items: Sequence[T], costs: Sequence[int]) -> Sequence[T]:
        """Return this shard's consecutive `items`: at least one, with about 1 / `count` of the sum of `costs`."""
        if len(items) < self.count:
            raise DataError(
                f"--shard {self.index}/{self.count}: shard count {self.count} exceeds item count {len(items):,}; "
                f"use at most {len(items):,} shards"
            )
        # An item belongs to the shard in whose interval of the cumulative cost its midpoint lies.
        midpoints = np.cumsum(costs, dtype=np.float64) - np.asarray(costs) / 2
        boundary_numbers = np.arange(self.count + 1)
        boundaries = np.searchsorted(midpoints, boundary_numbers * (sum(costs) / self.count))
        # Boundaries increase strictly if they do not decrease after their numbers are subtracted.
        surplus_counts = (boundaries - boundary_numbers).clip(0, len(items) - self.count)
        boundaries = np.maximum.accumulate(surplus_counts) + boundary_numbers
        return items[int(boundaries[self.index - 1]) : int(boundaries[self.index])]

    def create_manifest(self, input_digests: Sequence[str]) -> ShardManifest:
        """Return what the shard's output records, given a digest of each input that the shards divide."""
        run_digest = hashlib.sha256(repr((self.settings_digest, input_digests)).encode()).hexdigest()
        return {"index": self.index, "count": self.count, "command": self.command_name, "run": run_digest}
