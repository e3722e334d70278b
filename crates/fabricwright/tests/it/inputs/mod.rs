//! What all commands share: how they read files and flags, their limits, and how they write.

mod flags;
mod limits;
mod saved_files;
mod writes;

use crate::harness::Project;

const CLUSTER: &str = "# Grappe d'essai à Orléans\nformat = 1\n\n[cluster]\nnode = \"dgx-h100\"\n\
    nodes = 2\nnic_speed = \"400Gb/s\"\n\n[fabrics.ib]\npreset = \"infiniband\"\n\n\
    [job]\nmodel = \"llama-3-8b\"\nsequence = 8192\n";

/// A small clean file of each kind, and a command that reads it.
const READERS: [(&str, &str, &str); 11] = [
    ("cluster.toml", CLUSTER, TRAIN),
    (
        "model.json",
        "{\n\"num_hidden_layers\": 4,\n\"hidden_size\": 4096,\n\"num_attention_heads\": 32,\n\
         \"vocab_size\": 32000\n}\n",
        "train cluster.toml --engine flow --set job.model=model.json",
    ),
    (
        "quotes.csv",
        "part,price,vendor\nqm9700,€21500.50,Société “Réseau”\n",
        "design cluster.toml --prices quotes.csv --set cost.usd_per.EUR=1.1 --json",
    ),
    (
        "flows.csv",
        "src,dst,bytes,start\n0,8,4000,2.5µs\n",
        "traffic cluster.toml --flows flows.csv",
    ),
    (
        "tree.topo",
        "Nodes 4\nTiers 2\nPodsize 4\n\nTier 0\nDownlink_speed_Gbps 400\nRadix_Down 2\nRadix_Up 2\n\
         Downlink_Latency_ns 1000\n\nTier 1\nDownlink_speed_Gbps 400\nRadix_Down 2\n\
         Downlink_Latency_ns 1000\n",
        HTSIM,
    ),
    (
        "matrix.cm",
        "Nodes 4\n\n0->3 start 1.5 size 20000 send_done_trigger 1\n1->2 trigger 1 size 8192\n\
         trigger id 1 oneshot\n",
        HTSIM,
    ),
    (
        "ns3.txt",
        "TOPOLOGY_FILE net.txt\nFLOW_FILE ns3-flows.txt\nL2_ACK_INTERVAL 1\nRP_TIMER 300\n\
         RATE_AI 20Mb/s\nRATE_HAI 200Mb/s\nENABLE_QCN 0\nBUFFER_SIZE 1\n",
        NS3,
    ),
    ("net.txt", "3 1 2\n0\n0 1 100Gbps 1us 0\n0 2 100Gbps 1us 0\n", NS3),
    ("ns3-flows.txt", "1\n1 2 3 100 20000 2\n", NS3),
    (
        "aicb.txt",
        "HYBRID_TRANSFORMER model_parallel_NPU_group: 1 all_gpus: 16\n1\n\
         layer -1 1000000 NONE 0 0 NONE 0 0 ALLREDUCE 1000000000 0\n",
        "train cluster.toml --engine flow --trace aicb.txt",
    ),
    (
        "kineto.json",
        "{\"traceEvents\": [\n{\"cat\": \"kernel\", \"name\": \"gemm\", \"ts\": 0, \"dur\": 900}\n]}\n",
        "train cluster.toml --engine flow --trace kineto.json",
    ),
];
const TRAIN: &str = "train cluster.toml --engine flow";
const HTSIM: &str = "traffic --htsim matrix.cm --topo tree.topo";
const NS3: &str = "traffic --ns3 ns3.txt";

/// A folder with all those files.
fn samples() -> Project {
    READERS.iter().fold(Project::empty(), |project, (name, text, _)| project.file(name, text))
}

/// The clean text of the sample `name`, and its command.
fn sample(name: &str) -> (&'static str, &'static str) {
    let (_, text, command) = READERS.iter().find(|reader| reader.0 == name).unwrap();
    (text, command)
}
