//! Whether new pods have a node, and whether pods can run elsewhere once their nodes go or change.
//!
//! A plan asks this of the nodes that it foresees, and a run asks it again of the real ones before
//! it deletes a group. Both follow the hard constraints of Kubernetes's scheduler.

mod cluster;
mod demand;
mod forecast;
mod kubelets;
mod node;
mod placement;
mod pod;
mod resources;
mod shape;
mod status;
#[cfg(test)]
mod tests;

pub use cluster::{Cluster, ClusterObjects, Stranded};
pub use demand::{Demand, Shortfall};
pub use forecast::{Forecast, NodeChanges};
pub use kubelets::OldKubelet;
pub use node::Taint;
pub(crate) use pod::{requested_by, workload_of};
pub use shape::{Machine, NodeShape};
pub use status::{NodeExt, PodExt};
