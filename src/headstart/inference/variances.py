"""The one update by which every prior variance is learned."""

from headstart.compute import Array


def updated_variance(
    scatter: Array, measured: Array, target: Array | float, strength: float
) -> Array:
    """MacKay's fixed point of the evidence, pulled to a target.

    `scatter` sums some weights' squared posterior means. `measured` sums the shares of their prior
    variance that labels have removed. The `target` counts as `strength` well-measured weights.
    """
    return (scatter + strength * target) / (measured + strength)
