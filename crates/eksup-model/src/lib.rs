//! The pure half of every resource kind, and the graph that a config asks for. No I/O and no SDK.
//!
//! This crate serves the `eksup` binary and has no stable interface.

pub mod adoption;
pub mod attribution;
pub mod audit;
pub mod cloudformation;
pub mod cost;
pub mod deploy;
pub mod diagnosis;
pub mod dns;
pub mod ecr;
mod environment;
pub mod facts;
pub mod forget;
pub mod impact;
pub mod import;
pub mod kinds;
pub mod launches;
pub mod makers;
pub mod names;
mod outputs;
mod partition;
pub mod permissions;
pub mod record;
pub mod references;
pub mod scheduling;
pub mod secrets;
pub mod sensitive;
pub mod serving;
pub mod sleep;
pub mod stack;
pub mod stages;
pub mod tags;
pub mod target_cluster;

pub use environment::Environment;
pub use outputs::outputs;
pub use partition::Partition;
pub use tags::Tags;
