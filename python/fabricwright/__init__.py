"""Design, price and simulate the InfiniBand or RoCEv2 network of a GPU cluster.

Each command of `fabricwright` is a function here:

    import fabricwright as fw

    cluster = fw.Cluster.starter(gpus=2048)
    comparison = fw.compare(cluster)
    print(comparison.recommendation.reason)
    frame = comparison.to_frame()
"""

from . import results
from ._call import Engine, FabricwrightWarning, Progress
from ._cluster import Cluster
from ._commands import (
    Operation,
    Pattern,
    accept_check,
    accept_plan,
    calibrate,
    catalog,
    collect,
    collective,
    compare,
    design,
    doctor,
    export,
    infer,
    mpi,
    replay,
    traffic,
    train,
    tune,
    validate,
)
from ._native import Error, __version__
from ._result import Result
from ._sweep import sweep

__all__ = [
    "Cluster",
    "Engine",
    "Error",
    "FabricwrightWarning",
    "Operation",
    "Pattern",
    "Progress",
    "Result",
    "__version__",
    "accept_check",
    "accept_plan",
    "calibrate",
    "catalog",
    "collect",
    "collective",
    "compare",
    "design",
    "doctor",
    "export",
    "infer",
    "mpi",
    "replay",
    "results",
    "sweep",
    "traffic",
    "train",
    "tune",
    "validate",
]
