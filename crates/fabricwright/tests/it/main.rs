//! End-to-end tests, one module per area.

mod accept;
mod catalog;
mod cluster_file;
mod collective;
mod compare;
mod conventions;
mod design;
mod doctor;
mod engines;
mod export;
mod harness;
mod ibsim;
mod init;
mod inputs;
mod long_claims;
mod long_engines;
mod reference_hop_cost;
mod reference_nccl;
mod reference_opensm;
mod sweep;
mod traffic;
mod train;
mod tune;
mod validate;
