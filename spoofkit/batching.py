"""Grouping consecutive items."""

from collections.abc import Iterable


def batch_by_cost[T](items: Iterable[T], costs: Iterable[int], batch_cost: int) -> list[list[T]]:
    """Return consecutive `items` in batches, each of which ends once the sum of its `costs` reaches `batch_cost`."""
    batches: list[list[T]] = []
    current_cost = batch_cost
    for item, cost in zip(items, costs, strict=True):
        if current_cost >= batch_cost:
            batches.append([])
            current_cost = 0
        batches[-1].append(item)
        current_cost += cost
    return batches
