# Generated from the table of commands by `./dev examples`.

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal

from ._results import Result

_Path = str | PathLike[str]
_Value = str | float

__all__ = [
    "run",
    "sweep",
    "search",
    "compare",
    "explore",
    "plot",
    "report",
    "diagnose",
    "collective",
    "validate",
    "calibrate",
    "verify",
    "import_",
    "generate",
    "replay",
    "graph",
    "topology",
    "shard",
    "partition",
    "presets",
    "schema",
]

def run(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    out: _Path | None = None,
    trace: _Path | None = None,
    explain: bool | None = None,
    emit: Literal["megatron", "torchtitan", "deepspeed", "maxtext"] | None = None,
    no_fold: bool | None = None,
    no_reuse: bool | None = None,
) -> Result:
    """Simulate one training step of a config file, or of a built-in example.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        out: Write results.csv, devices.csv, links.csv and the resolved config.yaml.
        trace: Write a timeline for ui.perfetto.dev.
        explain: Also show the critical path, the largest tensors at the peak, the gain from faster
            hardware, and the busiest links.
        emit: Give the command that launches this job with megatron, torchtitan, deepspeed or
            maxtext, instead of the results.
        no_fold: Simulate every rank. It is slower, with the same result.
        no_reuse: Simulate every operator. It is slower, with the same result.
    """

def sweep(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    jobs: int | None = None,
    out: _Path | None = None,
    overwrite: bool | None = None,
    plot: _Path | None = None,
) -> Result:
    """Simulate every combination of the values under `sweep:`. Also runs under mpirun.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        jobs: Use this many threads. The default is one for each core.
        out: Write results.csv and the best row's config.yaml. An interrupted sweep resumes there.
        overwrite: Discard the results that DIR holds.
        plot: Also draw the results, as `plot` does.
    """

def search(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    exhaustive: bool | None = None,
    jobs: int | None = None,
    out: _Path | None = None,
    plot: _Path | None = None,
    top: int | None = None,
    place: bool | None = None,
) -> Result:
    """Find the fastest layouts that fit. Keys that the config sets stay fixed.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        exhaustive: Simulate every candidate. It is slower, with the same result.
        jobs: Use this many threads. The default is one for each core.
        out: Write results.csv and the best row's config.yaml.
        plot: Also draw the results, as `plot` does.
        top: List this many layouts. The default is 5.
        place: Also choose each rank's device, for a cluster that is irregular.
    """

def compare(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    exhaustive: bool | None = None,
    jobs: int | None = None,
    out: _Path | None = None,
    plot: _Path | None = None,
) -> Result:
    """Compare the clusters under `compare:`, each at its best layout, in days and money.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        exhaustive: Simulate every candidate. It is slower, with the same result.
        jobs: Use this many threads. The default is one for each core.
        out: Write results.csv and the best row's config.yaml.
        plot: Also draw the results, as `plot` does.
    """

def explore(
    config: _Path | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    port: int | None = None,
) -> Result:
    """Serve a page that predicts as you type, and print its address. Ctrl-C ends it.

    Args:
        config: The config that the page starts with. The default is llama3-70b. It may also be a
            dict, or a config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        port: Listen on this port of 127.0.0.1. Port 0 picks a free one. The default is 0.
    """

def plot(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    output: _Path | None = None,
    kind: Literal["breakdown", "pareto", "heatmap", "scaling", "cost", "ranking", "accuracy", "pipeline", "memory", "stages", "links"] | None = None,
    x: _Value | None = None,
    y: _Value | None = None,
    value: _Value | None = None,
    title: _Value | None = None,
) -> Result:
    """Draw results, from their CSV or folder, or one run from its config.

    Args:
        config: A CSV of results, a folder that --out wrote, or a config to simulate and draw. It
            may also be a dict, or a config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        output: Write the picture to this SVG, PNG or PDF file.
        kind: Draw a breakdown, pareto, heatmap, scaling, cost, ranking, accuracy, pipeline, memory,
            stages or links plot. The default is the one that suits the results.
        x: Put this key along the bottom of a heatmap or a scaling plot.
        y: Put this key up the side of a heatmap.
        value: Show this metric in a heatmap or a scaling plot.
        title: Replace the plot's title.
    """

def report(
    folder: _Path,
) -> Result:
    """Write DIR/report.html, from what run, sweep, search or compare wrote with --out DIR.

    Args:
        folder: A folder that run, sweep, search or compare wrote with --out.
    """

def diagnose(
    traces: _Path | Iterable[_Path],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    config: _Path | Mapping[str, Any] | None = None,
    cluster: _Path | None = None,
    software: _Path | None = None,
    plot: _Path | None = None,
    report: _Path | None = None,
) -> Result:
    """Explain where a real step's time went, from traces of PyTorch's profiler.

    Args:
        traces: Traces of PyTorch's profiler, one for each rank, or a timeline that --trace wrote.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        config: Compare with the prediction for this job. It may also be a dict, or a config's text.
        cluster: Expect this cluster's rates. The default follows from the trace's device.
        software: Expect this software's rates.
        plot: Also draw the step, as SVG, PNG or PDF.
        report: Also write the diagnosis as an HTML page.
    """

def collective(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    kind: Literal["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "send", "send_recv"],
    bytes: _Value,
    ranks: int | None = None,
    algorithm: Literal["ring", "tree", "halving-doubling", "direct", "hierarchical", "nvls"] | None = None,
    dispatcher: Literal["deepep", "hybridep"] | None = None,
) -> Result:
    """Time one collective on the first ranks of the config's cluster.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        kind: Time an all_reduce, all_gather, reduce_scatter, all_to_all or broadcast, a send from
            the first rank to the last, or a send_recv from each rank to the next.
        bytes: Give the size as nccl-tests counts it, such as 1GiB.
        ranks: Use this many ranks. The default is cluster.devices.
        algorithm: Use ring, tree, halving-doubling, direct, hierarchical or nvls. The default is
            auto.
        dispatcher: Time an all_to_all as the dispatch of the model's tokens by deepep or hybridep.
            The size then counts a copy for each of a token's experts.
    """

def validate(
    files: _Path | Iterable[_Path],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    cluster: _Path | None = None,
    software: _Path | None = None,
    suite: _Path | Iterable[_Path] | None = None,
    trust: _Value | None = None,
    only: _Path | Iterable[_Path] | None = None,
    out: _Path | None = None,
) -> Result:
    """Compare predictions with measured runs, Megatron logs or kernel timings.

    Args:
        files: Files of measurements.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        cluster: Use this cluster, in place of a table's cluster.base.
        software: Use this software, in place of a table's software.base.
        suite: Take only this suite's rows.
        trust: Take the rows with this trust: good, rough or all. The default is good.
        only: Take only this device's or system's timings.
        out: Write each run or timing, predicted beside measured, as CSV.
    """

def calibrate(
    files: _Path | Iterable[_Path],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    cluster: _Path | None = None,
    software: _Path | None = None,
    suite: _Path | Iterable[_Path] | None = None,
    trust: _Value | None = None,
    only: _Path | Iterable[_Path] | None = None,
    out: _Path | None = None,
    presets: bool | None = None,
) -> Result:
    """Fit a cluster and its software to nccl-tests output, kernel timings, logs or runs.

    Args:
        files: Files of measurements.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        cluster: Use this cluster, in place of a table's cluster.base.
        software: Use this software, in place of a table's software.base.
        suite: Take only this suite's rows.
        trust: Take the rows with this trust: good, rough or all. The default is good.
        only: Take only this device's or system's timings.
        out: Write cluster.yaml and software.yaml.
        presets: Fit the built-in presets instead, and rewrite their files in DIR.
    """

def verify(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
) -> Result:
    """Run a shrunken copy of the job on numbers, and compare it with one device.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
    """

def import_(
    file: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    args: _Path | Iterable[_Path] | None = None,
    env: Mapping[str, Any] | Iterable[str] | None = None,
) -> Result:
    """Print a config for a Hugging Face model, or for a framework's job or log.

    Args:
        file: A Hugging Face config.json, or a config, launch script or log of Megatron-LM,
            Megatron-Bridge, torchtitan, DeepSpeed or MaxText.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        args: The arguments of the script, or the framework's own over its config.
        env: Set a variable of the script's environment.
    """

def generate(
    config: _Path | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    output_dir: _Path | None = None,
    output_name: _Value | None = None,
    comm_group_file: _Value | None = None,
    chakra_schema_version: _Value | None = None,
    stg_version: _Value | None = None,
    dp: _Value | None = None,
    tp: _Value | None = None,
    sp: _Value | None = None,
    pp: _Value | None = None,
    ep: _Value | None = None,
    weight_sharded: _Value | None = None,
    tpsp: _Value | None = None,
    model_type: _Value | None = None,
    din: _Value | None = None,
    dout: _Value | None = None,
    dvocal: _Value | None = None,
    dmodel: _Value | None = None,
    dff: _Value | None = None,
    batch: _Value | None = None,
    micro_batch: _Value | None = None,
    seq: _Value | None = None,
    head: _Value | None = None,
    kvhead: _Value | None = None,
    num_stacks: _Value | None = None,
    experts: _Value | None = None,
    kexperts: _Value | None = None,
    mixed_precision: _Value | None = None,
    activation_recompute: _Value | None = None,
    print_gpu_vram: _Value | None = None,
    sheets: _Path | None = None,
    compat: _Value | None = None,
) -> Result:
    """Write a Chakra trace for each rank, from a config or from STG's flags.

    Args:
        config: A config file or a built-in example. Without one, STG's flags describe the job. It
            may also be a dict, or a config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        output_dir: Write the files to this folder.
        output_name: Name the traces so, with %d for the rank. With .gz they are gzipped.
        comm_group_file: Name the group file so. Alone among STG's flags, it implies STG 2024.
        chakra_schema_version: Write v0.0.4 (the default), v0.0.1 or json.
        stg_version: Take the following flags, and their defaults, from STG 2024 or 2025.
        dp: The data-parallel degree.
        tp: The tensor-parallel degree.
        sp: The number of ranks that split each sequence.
        pp: The number of pipeline stages.
        ep: The expert-parallel degree. In a dense model it multiplies tp.
        weight_sharded: Whether to shard the weights, as ZeRO 3 does.
        tpsp: Whether gpt uses sequence parallelism over tp.
        model_type: The kind of model: dense or llama, gpt, or moe.
        din: The width of the input.
        dout: The width of the output, which is the vocabulary.
        dvocal: The size of the vocabulary.
        dmodel: The hidden size.
        dff: The width of the MLP.
        batch: The global batch.
        micro_batch: The micro-batch of all replicas together, or -1 for the whole batch.
        seq: The number of tokens in a sequence.
        head: The number of attention heads.
        kvhead: The number of key and value heads.
        num_stacks: The number of layers.
        experts: The number of experts in a layer.
        kexperts: The number of experts for each token.
        mixed_precision: Whether to use bf16 instead of fp32.
        activation_recompute: Whether to recompute each layer.
        print_gpu_vram: Whether to print each stage's memory.
        sheets: Take the model from this folder of sharding spreadsheets.
        compat: With stg-2024, count elements, and place ranks, layers and collectives as STG did.
    """

def replay(
    prefix: _Path | Iterable[_Path] | None = None,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    cluster: _Path | None = None,
    software: _Path | None = None,
    recorded_on: _Path | None = None,
    workload_configuration: _Path | None = None,
    comm_group_configuration: _Path | None = None,
    network_configuration: _Path | None = None,
    system_configuration: _Path | None = None,
    remote_memory_configuration: _Path | None = None,
    num_queues_per_dim: int | None = None,
    injection_scale: _Value | None = None,
    compute: Literal["roofline", "recorded"] | None = None,
    compat: Literal["astra-sim"] | None = None,
    sys_lines: bool | None = None,
    out: _Path | None = None,
    trace: _Path | None = None,
    no_fold: bool | None = None,
    logging_configuration: _Value | None = None,
    logging_folder: _Value | None = None,
    compute_scale: _Value | None = None,
    comm_scale: _Value | None = None,
    rendezvous_protocol: _Value | None = None,
) -> Result:
    """Replay Chakra traces or a PyTorch profile on a cluster, or on ASTRA-sim's files.

    Args:
        prefix: Chakra traces' path up to the rank, or traces of PyTorch's profiler, one for each
            rank.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        cluster: Replay on this Stepcast cluster.
        software: Use this software. The default is that of generated traces, or megatron.
        recorded_on: The cluster that a profiler's trace is from. The default follows from its
            device's name.
        workload_configuration: Name the traces as ASTRA-sim does.
        comm_group_configuration: Read the groups from this file. The default is PREFIX.json or
            comm_group.json.
        network_configuration: Use this ASTRA-sim network, instead of --cluster.
        system_configuration: Use this ASTRA-sim system.
        remote_memory_configuration: Use this ASTRA-sim remote memory.
        num_queues_per_dim: Above 1, rings run both ways. The default is 1.
        injection_scale: Multiply the endpoint delay. The default is 1.
        compute: Time compute by a roofline, or as recorded. The default is as the system file says,
            or roofline.
        compat: Allow each rank one communication at a time.
        sys_lines: Give ASTRA-sim's 'sys[R] finished' lines, instead of the results.
        out: Write results.csv and devices.csv.
        trace: Write a timeline for ui.perfetto.dev.
        no_fold: Simulate every rank. It is slower, with the same result.
        logging_configuration: This flag of ASTRA-sim is accepted, and has no effect.
        logging_folder: This flag of ASTRA-sim is accepted, and has no effect.
        compute_scale: This flag of ASTRA-sim is accepted, and has no effect.
        comm_scale: This flag of ASTRA-sim is accepted, and has no effect.
        rendezvous_protocol: This flag of ASTRA-sim is accepted, and has no effect.
    """

def graph(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    module: _Value | None = None,
    device: _Value | None = None,
    output: _Path | None = None,
) -> Result:
    """Write a module's sharded graph as DOT, or check and draw one sheet (a .csv).

    Args:
        config: A config file, a built-in example, or one sharding spreadsheet (.csv) to check and
            draw. It may also be a dict, or a config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        module: Draw the embedding, layer, expert-layer, head, or a layer type by its name. The
            default is layer.
        device: Draw all that this rank runs, or all ranks. With %d in --output, each rank gets a
            file.
        output: Write to this .dot file, not standard output.
    """

def topology(
    config: _Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    output: _Path | None = None,
) -> Result:
    """Count the switches and cables of a config's cluster, and write it as DOT.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        output: Write every link to this .dot file.
    """

def shard(
    config: _Path | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    output: _Path | None = None,
    out: _Path | None = None,
    dot: _Path | None = None,
    time_limit: _Value | None = None,
    jobs: int | None = None,
    einsum: _Value | None = None,
    bias: bool | None = None,
    operator: Literal["attention", "embedding", "layer-norm", "rms-norm", "gelu", "add", "reshape", "slice"] | None = None,
    reshard: _Value | None = None,
    dims: _Value | None = None,
    into: _Value | None = None,
    mesh: _Value | None = None,
    precision: Literal["fp32", "fp16", "bf16"] | None = None,
    cluster: _Path | None = None,
    software: _Path | None = None,
) -> Result:
    """Find how to split every operator of a config's model, or list the ways to split one.

    Args:
        config: A config file, or the name of a built-in example. It may also be a dict, or a
            config's text.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        output: Write the plan, for parallel.plan.
        out: Write plan.json, a config.yaml that uses it, and the files of `run`.
        dot: Write all devices' graphs as DOT. With %d in the name, each gets a file.
        time_limit: Stop the solver after this time, and give its best plan and the gap.
        jobs: Use this many threads. The default is one for each core.
        einsum: List the strategies of this einsum, instead of planning a config.
        bias: Give the einsum a bias.
        operator: List the strategies of attention, embedding, layer-norm, rms-norm, gelu, add,
            reshape or slice.
        reshard: Find a tensor's cheapest resharding, as in 'S0R->RS1'.
        dims: Give the operator's or tensor's dimensions, as in m=4096,k=1024.
        into: Give the result's dimensions, for reshape and slice.
        mesh: Shard over this mesh of one to three axes, as in 2x4.
        precision: Give the tensors the type bf16, fp16 or fp32. The default is bf16.
        cluster: Time the operator or tensor on this cluster. The default is dgx-h100.
        software: Time it with this software. The default is megatron.
    """

def partition(
    graph: _Path,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    stages: int | None = None,
    replicas: int | None = None,
    objective: Literal["step-time", "max-load"] | None = None,
    cluster: _Path | None = None,
    software: _Path | None = None,
    devices: _Value | None = None,
    memory: _Value | None = None,
    bandwidth: _Value | None = None,
    topology: _Path | None = None,
    schedule: _Value | None = None,
    virtual_stages: _Value | None = None,
    recompute: _Value | None = None,
    no_overlap: bool | None = None,
    micro_batches: int | None = None,
    batches: _Value | None = None,
    optimizer_states: _Value | None = None,
    edges: _Path | None = None,
    time_unit: _Value | None = None,
    size_unit: _Value | None = None,
    method: Literal["ensemble", "exact", "refinement", "clustering", "linear", "one-cut"] | None = None,
    clusters: int | None = None,
    mapping: Literal["consecutive", "p2p", "search"] | None = None,
    time_limit: _Value | None = None,
    jobs: int | None = None,
    out: _Path | None = None,
    trace: _Path | None = None,
    plot: _Path | None = None,
    memory_plot: _Path | None = None,
) -> Result:
    """Cut a profiled graph, or a config's model, into pipeline stages, and place them.

    Args:
        graph: A profiled graph, a config file or a built-in example.
        overrides: Keys of the config to override, as in {"parallel.tp": 8}.
        stages: Cut into this many stages, or for max-load at most so many. The default is auto.
        replicas: Give each stage this many devices. The default is auto.
        objective: Minimise the step-time, or dnn-partitioning's max-load. The default is step-time.
        cluster: Place the stages on this Stepcast cluster.
        software: Use this software. The default is megatron with --cluster, and otherwise ideal.
        devices: Use this many devices. The default comes from the cluster, the graph's file or the
            degrees, or is 8.
        memory: Give a device this much memory. The default comes from the cluster or the graph's
            file, or is 32 GiB.
        bandwidth: Join the devices by one switch, with ports of this rate. The default is 11 GB/s.
        topology: Read the whole network from a CSV of links, or a bandwidth matrix.
        schedule: Use this value of parallel.schedule. The default is 1f1b.
        virtual_stages: Give each stage this many chunks, for the schedule interleaved.
        recompute: With full, a stage keeps only its inputs. The default is none.
        no_overlap: Make a stage wait for its sends.
        micro_batches: Run this many on each replica. `auto` is 4, or what the schedule needs. The
            default is auto.
        batches: A step is this many times the profiled batch. The default is 1.
        optimizer_states: The optimizer keeps this many times the weights. The default is Adam's 2.
        edges: Read Parmesan's edges from this file. The default is the one beside its nodes.
        time_unit: Read Parmesan's times in this unit. The default is us.
        size_unit: Read Parmesan's sizes in this unit. The default is MB.
        method: Cut by ensemble, exact, refinement, clustering, linear or one-cut. The default is
            ensemble.
        clusters: Cluster the operators into this many nodes. The default is 48, or 4 for each
            stage.
        mapping: Map ranks to devices by search, consecutive or p2p. The default is search.
        time_limit: Search mappings for this long. The default is 20 s.
        jobs: Use this many threads. The default is one for each core.
        out: Write the input with its stages, the mapping, DOT and the results.
        trace: Write a timeline for ui.perfetto.dev.
        plot: Draw the pipeline, as SVG, PNG or PDF.
        memory_plot: Draw the fullest device's memory.
    """

def presets(
    name: _Path | None = None,
) -> Result:
    """List the presets, or show one with its sources.

    Args:
        name: The preset to show, or FOLDER/NAME.
    """

def schema(
    name: _Path | None = None,
    *,
    markdown: bool | None = None,
) -> Result:
    """Print the config's JSON Schema for editors, or describe a key.

    Args:
        name: A key or a section to describe, instead of printing the schema.
        markdown: Print a section's keys as the docs' tables.
    """
