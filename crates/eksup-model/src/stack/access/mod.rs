//! Who and what may use the cluster.

mod adopted_cluster;
mod auditors;
mod aws_auth;
mod entries;
mod existing_cluster;
mod service_accounts;

use eksup_engine::{Dependency, Ref};

pub(super) use adopted_cluster::keep_irsa;
pub use auditors::AUDITORS;
pub(super) use auditors::build_auditing;
pub(super) use existing_cluster::settle_identities;
pub(super) use service_accounts::{account_manifest, account_role_key};

use super::cluster::ClusterRef;
use super::principals::Principals;
use super::{Blueprint, Inputs, Objects};
use crate::kinds::compute::NodeGroup;
use crate::kinds::eks::IdentityProvider;

/// Access and service accounts. Returns what must precede the pods that use them.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    cluster: &ClusterRef,
    compute: &[Dependency],
    principals: &Principals,
) -> Vec<Dependency> {
    let inputs = objects.inputs;
    let entries = entries::build(inputs, out, cluster, principals);
    aws_auth::build(inputs, out, cluster, principals, &entries);
    // It keeps the cluster updating for many minutes, during which no node group can be made.
    let groups =
        (inputs.config.node_groups.keys()).filter_map(|key| out.graph.find::<NodeGroup>(key));
    let active: Vec<_> = groups.map(Ref::ready).collect();
    identity_provider(inputs, out, &[&cluster.ready, compute, &active].concat());
    service_accounts::build(out, objects, Some(cluster))
}

/// On another's cluster there is nothing else.
pub(super) fn build_service_accounts(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
) -> Vec<Dependency> {
    service_accounts::build(out, objects, None)
}

fn identity_provider(inputs: &Inputs<'_>, out: &mut Blueprint, after: &[Dependency]) {
    for (name, settings) in inputs.config.access.identity_providers.clone() {
        let after = after.to_vec();
        out.add(inputs, IdentityProvider::KEY, move |r, tags| {
            r.after(&after);
            IdentityProvider {
                name: name.clone(),
                settings: settings.clone(),
                tags,
            }
        });
    }
}
