"""Items that are not independent: connected components of shared case groups or DOIs."""

from collections.abc import Sequence

from pibench.tasks.item import Item


def clusters_of(items: Sequence[Item]) -> dict[str, str]:
    """Each item's cluster by its id. A cluster is named after its first key in sorted order."""
    keys = {item.id: item.cluster_keys() for item in items}
    parents = {key: key for some in keys.values() for key in some}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for some in keys.values():
        roots = [root(key) for key in some]
        parents.update(dict.fromkeys(roots, min(roots, default="")))

    alone = "item:"
    while any(key.startswith(alone) for key in parents):
        alone += ":"
    return {name: root(some[0]) if some else alone + name for name, some in keys.items()}
