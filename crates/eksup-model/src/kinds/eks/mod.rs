//! The cluster, and what is attached to it.

mod access_entry;
mod addon;
mod auto_mode;
mod aws_auth;
mod cluster;
mod identity_provider;
mod key;
mod log_group;
mod pod_identity;

pub use access_entry::AccessEntry;
pub use addon::Addon;
pub use auto_mode::AutoMode;
pub use aws_auth::{AwsAuth, Mapping};
pub use cluster::{Cluster, ClusterOutput};
pub use identity_provider::IdentityProvider;
pub use key::{Key, KeyOutput, KeyState};
pub use log_group::LogGroup;
pub use pod_identity::PodIdentity;
