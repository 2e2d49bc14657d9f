"""Fit and predict on Dask frames, with the same method code as on one machine."""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Running on a cluster needs Dask. Install headstart with its cluster extra: "
        "pip install '.[cluster]' in its source folder."
    ) from error

from headstart.cluster.fitting import fit
from headstart.cluster.predicting import predict

__all__ = ["fit", "predict"]
