mod access_entry;
mod addon;
mod auto_mode;
mod cluster;
mod cluster_updates;
mod describe;
mod fargate_profile;
mod identity_provider;
mod node_group;
mod node_group_tags;
mod node_group_updates;
mod pod_identity;
mod tags;
mod updates;

pub(crate) use auto_mode::auto_mode_of;
pub(crate) use cluster::{live as live_cluster, serves, tier_of};
pub(crate) use describe::key_arn_of;
pub(crate) use fargate_profile::live as live_profile;
pub(crate) use node_group::live as live_group;
pub(crate) use tags::{tag_map, tags_of};
pub(crate) use updates::UpdateTarget;

pub(crate) const NOT_FOUND: &[&str] = &["ResourceNotFoundException"];
/// The name is taken, or another update is running.
pub(crate) const IN_USE: &[&str] = &["ResourceInUseException"];
