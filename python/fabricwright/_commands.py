"""One function for each command. An argument that is left out has the command's default."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import results
from ._call import FilePath, Run, Selection, Simulation, call, one_or_many
from ._cluster import Cluster, assignments, native
from ._result import Result, build

if TYPE_CHECKING:
    from typing_extensions import Unpack

Operation = Literal[
    "all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-recv"
]
Pattern = Literal["incast", "permutation", "uniform", "ring", "bisection", "all-to-all"]

_T = TypeVar("_T", bound=Result)


def _answer(name: str, kind: type[_T], parameters: Mapping[str, Any]) -> _T:
    """Calls the library with a function's `parameters`, which are named as its request's fields."""
    arguments = dict(parameters)
    arguments |= arguments.pop("options", {})
    cluster = arguments.pop("cluster", None)
    data = call(name, None if cluster is None else native(cluster), arguments)
    return build(kind, data, arguments.get("report"))


def compare(
    cluster: Cluster,
    *,
    seeds: int | None = None,
    search: bool = False,
    best_parallelism: bool = False,
    report: FilePath | None = None,
    **options: Unpack[Simulation],
) -> results.Comparison:
    """Says which fabric to buy for a cluster and its job, and why.

    A winner must win on each of `seeds` seeds. `search` also tries other switches and topologies,
    and `best_parallelism` gives each fabric the parallelism that is fastest on it.
    """
    return _answer("compare", results.Comparison, locals())


def design(
    cluster: Cluster,
    *,
    prices: FilePath | None = None,
    grow_to: int | None = None,
    migrate: tuple[str, str] | None = None,
    csv: FilePath | None = None,
    xlsx: FilePath | None = None,
    cables: FilePath | None = None,
    ibsim: FilePath | None = None,
    graphviz: FilePath | None = None,
    report: FilePath | None = None,
    **options: Unpack[Selection],
) -> results.Design:
    """Counts, racks, cables and prices the network.

    `prices` is a table of quotes, `grow_to` a number of GPUs to plan for, and `migrate` two fabrics
    to plan a change between. The other paths are files to write.
    """
    return _answer("design", results.Design, locals())


def collective(
    cluster: Cluster,
    operation: Operation = "all-reduce",
    *,
    min_bytes: int | None = None,
    max_bytes: int | None = None,
    factor: int | None = None,
    gpus_per_node: int | None = None,
    report: FilePath | None = None,
    **options: Unpack[Simulation],
) -> results.Collective:
    """Predicts nccl-tests, by default from 8 bytes to 8 GiB by a factor of 2."""
    return _answer("collective", results.Collective, locals())


def train(
    cluster: Cluster,
    *,
    seeds: int | None = None,
    report: FilePath | None = None,
    **options: Unpack[Simulation],
) -> results.Training:
    """Times a training step, with its median and 99th percentile over `seeds` seeds."""
    return _answer("train", results.Training, locals())


def replay(
    cluster: Cluster, trace: FilePath, *, ranks: int | None = None, **options: Unpack[Simulation]
) -> results.Replay:
    """Replays a PyTorch profiler, Chakra or AICB trace, as `train --trace` does."""
    return _answer("replay", results.Replay, locals())


def infer(
    cluster: Cluster, *, tokens: int | None = None, **options: Unpack[Simulation]
) -> results.Served:
    """Times so many `tokens` of a served model: what the network adds, and its tail."""
    return _answer("infer", results.Served, locals())


def mpi(cluster: Cluster, **options: Unpack[Simulation]) -> results.Iterations:
    """Times an iteration of an MPI job."""
    return _answer("mpi", results.Iterations, locals())


def traffic(
    cluster: Cluster | None = None,
    pattern: Pattern | None = None,
    *,
    flows: FilePath | None = None,
    ns3: FilePath | None = None,
    htsim: tuple[FilePath, FilePath] | None = None,
    overrides: Mapping[str, Any] | None = None,
    flow_bytes: int | None = None,
    fan_in: int | None = None,
    endpoints: int | None = None,
    start_unit_ns: float | None = None,
    until_ns: float | None = None,
    port_counters: bool = False,
    series_csv: FilePath | None = None,
    perfetto_trace: FilePath | None = None,
    captures: FilePath | None = None,
    report: FilePath | None = None,
    **options: Unpack[Run],
) -> results.Traffic:
    """Runs flows packet by packet: a `pattern`, or a table of `flows`, on a cluster.

    With no cluster it runs the configuration `ns3`, or `htsim`'s matrix and topology, whose
    settings `overrides` may change.
    """
    return _answer("traffic", results.Traffic, locals() | {"overrides": assignments(overrides)})


def tune(
    cluster: Cluster,
    *,
    budget: int | None = None,
    fan_in: int | None = None,
    max_p99_ratio: float | None = None,
    **options: Unpack[Run],
) -> results.Tuning:
    """Finds ECN, PFC and DCQCN settings for incasts of up to `fan_in` senders and for the job.

    Each fabric may take `budget` packet events. No workload's p99 may become more than
    `max_p99_ratio` times its value with the cluster's own settings.
    """
    return _answer("tune", results.Tuning, locals())


def export(
    cluster: Cluster,
    targets: str | Sequence[str],
    folder: FilePath,
    *,
    force: bool = False,
    **options: Unpack[Selection],
) -> results.Export:
    """Writes configuration for `targets`. Only with `force` does it replace files."""
    return _answer("export", results.Export, locals() | {"targets": one_or_many(targets)})


def doctor(
    paths: FilePath | Sequence[FilePath],
    *,
    plan: Cluster | None = None,
    report: FilePath | None = None,
    **options: Unpack[Selection],
) -> results.Diagnosis:
    """Says what is wrong in captures: files, archives, or folders with a sub-folder per host.

    With a `plan` it also says where they differ from that cluster.
    """
    arguments = {"cluster": plan, "paths": one_or_many(paths), "report": report, **options}
    return _answer("doctor", results.Diagnosis, arguments)


def collect(
    out: FilePath = ".",
    *,
    interval_s: float | None = None,
    subnet: bool = False,
    root: FilePath | None = None,
) -> results.Collection:
    """Gathers this host's ports, settings and counters into an archive in the folder `out`.

    Counters are read twice, `interval_s` apart. `subnet` also scans the whole InfiniBand subnet.
    `root` is where sys, proc and etc are.
    """
    return _answer("collect", results.Collection, locals())


def accept_plan(
    cluster: Cluster,
    *,
    launcher: Literal["slurm", "mpirun"] | None = None,
    margin_percent: float | None = None,
    **options: Unpack[Simulation],
) -> results.AcceptancePlan:
    """Plans tests that cover every link, with pass marks. The result's `script` runs them."""
    return _answer("accept_plan", results.AcceptancePlan, locals())


def accept_check(
    cluster: Cluster,
    paths: FilePath | Sequence[FilePath],
    *,
    margin_percent: float | None = None,
    **options: Unpack[Simulation],
) -> results.Acceptance:
    """Judges the output of those tests, and narrows failures to a node or a link."""
    return _answer("accept_check", results.Acceptance, locals() | {"paths": one_or_many(paths)})


def calibrate(
    cluster: Cluster, paths: FilePath | Sequence[FilePath], **options: Unpack[Run]
) -> results.Calibration:
    """Fits the host constants to logs of nccl-tests. The result's `toml` holds the fit."""
    return _answer("calibrate", results.Calibration, locals() | {"paths": one_or_many(paths)})


def validate(only: Literal["nccl-tests", "training"] | None = None) -> results.Validation:
    """Sets predictions beside published measurements, or beside `only` one kind of them."""
    return _answer("validate", results.Validation, locals())


def catalog(*only: str) -> results.Catalog:
    """Lists the built-in parts, models and presets, or `only` these kinds or names."""
    return _answer("catalog", results.Catalog, locals())
