//! EKS add-ons, their roles, and when each is installed.

mod custom_networking;
mod needs;
mod schema;
mod self_managed;
mod storage_class;
mod versions;

use eksup_config::Identity;
use eksup_engine::{Dependency, Ref};

use super::address_mode::AddressModes;
use super::cluster::ClusterRef;
use super::network::Network;
use super::pod_roles::{Workload, trusting_role};
use super::roles::RolePurpose;
use super::{Blueprint, Inputs, Objects};
use crate::kinds::eks::Addon;
pub(super) use needs::of_node_role;

const POD_IDENTITY_AGENT: &str = "eks-pod-identity-agent";
/// With no nodes, these want no pods, and are healthy.
const DAEMON_SETS: [&str; 3] = ["vpc-cni", "kube-proxy", POD_IDENTITY_AGENT];

/// What must exist before the first node. Most add-ons need not be healthy by then.
pub(super) fn build_before_nodes(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    network: &Network,
    cluster: &ClusterRef,
) -> Vec<Dependency> {
    needs::check(inputs, out);
    self_managed::check(inputs, out);
    let has_nodes = expects_nodes(inputs);
    let addons = add_all(inputs, out, cluster, true, &cluster.ready, has_nodes);
    // EKS takes a group's pod limit from the CNI's settings, which apply some time after the call.
    // Where nodes exist the CNI may be unhealthy until they are replaced, so they do not wait.
    let modes = AddressModes::of(inputs);
    let awaits_cni = modes.after.follows_addon && !modes.has_groups;
    let needed = addons.iter().map(|(name, addon)| match *name {
        "vpc-cni" if awaits_cni => addon.ready(),
        _ => addon.exists(),
    });
    let mut needed: Vec<_> = needed.collect();
    let configs = custom_networking::build(inputs, &mut out.graph, network, cluster, &needed);
    needed.extend(configs);
    needed
}

/// The other add-ons. Returns what a pod needs in order to resolve names and get its role.
pub(super) fn build_after_nodes(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    cluster: &ClusterRef,
    compute: &[Dependency],
) -> Vec<Dependency> {
    let inputs = objects.inputs;
    storage_class::build(out, objects, cluster);
    let after = [&cluster.ready[..], compute].concat();
    let has_nodes = !inputs.capacity.is_scaled_to_zero();
    let addons = add_all(inputs, out, cluster, false, &after, has_nodes);
    let needed = addons
        .into_iter()
        .filter(|(name, _)| ["coredns", POD_IDENTITY_AGENT].contains(name));
    needed.map(|(_, addon)| addon.ready()).collect()
}

/// Whether add-ons that are installed or updated before the nodes will have anything to run on.
fn expects_nodes(inputs: &Inputs<'_>) -> bool {
    let mut groups = inputs.config.node_groups.values();
    match inputs.inventory.get::<Addon>("coredns") {
        Some(dns) => dns.status.problem().is_none(),
        None => inputs.config.cluster.external_nodes || groups.any(|group| group.desired > 0),
    }
}

fn add_all<'a>(
    inputs: &Inputs<'a>,
    out: &mut Blueprint,
    cluster: &ClusterRef,
    before_nodes: bool,
    after: &[Dependency],
    has_nodes: bool,
) -> Vec<(&'a str, Ref<Addon>)> {
    let is_upgrade = !inputs.facts.cluster.upgrade_path.is_empty();
    let mut chosen: Vec<_> = inputs.config.addons.iter().collect();
    chosen.retain(|(name, config)| {
        // In an upgrade, all that are installed move between the control plane and the nodes.
        let moves = is_upgrade && inputs.inventory.get::<Addon>(name).is_some();
        (config.before_compute || moves) == before_nodes
    });
    chosen.sort_by_key(|(name, _)| *name != POD_IDENTITY_AGENT);
    let mut agent = None;
    let mut added = Vec::new();
    for (name, config) in chosen {
        let mut after = after.to_vec();
        after.extend(agent.filter(|_| config.identity == Identity::PodIdentity));
        let addon = add(inputs, out, cluster, (name, config), after, has_nodes);
        agent = agent.or((name == POD_IDENTITY_AGENT).then(|| addon.exists()));
        if name == POD_IDENTITY_AGENT {
            cluster.pod_identity_agent.set(Some(addon.ready()));
        }
        added.push((name.as_str(), addon));
    }
    added
}

fn add(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    cluster: &ClusterRef,
    (name, config): (&str, &eksup_config::Addon),
    after: Vec<Dependency>,
    has_nodes: bool,
) -> Ref<Addon> {
    // Under IRSA, only the trust policy of a role that eksup makes needs the account's name.
    let account = &config.service_account.clone().unwrap_or_default();
    let role = config.role.as_ref().map(|role| {
        let workload = Workload {
            identity: config.identity,
            namespace: &config.service_account_namespace,
            service_account: account,
        };
        let key = format!("addon/{name}");
        let purpose = needs::of_role(inputs, name, RolePurpose::new(&key, role));
        let arn = trusting_role(inputs, out, cluster, workload, purpose);
        (account.clone(), arn)
    });
    schema::check(inputs, out, name, config);
    let (version, steps) = versions::choose(inputs, out, name, config.version.as_ref());
    let settings = Addon {
        name: name.to_owned(),
        version,
        steps,
        cluster_version: Some(cluster.version.clone()),
        configuration: config.configuration.clone().into(),
        resolve_conflicts: config.resolve_conflicts.api(),
        can_turn_healthy: has_nodes || DAEMON_SETS.contains(&name),
        ..Addon::default()
    };
    let (identity, preserve) = (config.identity, config.preserve);
    out.add(inputs, name, move |r, mut tags| {
        r.after(&after);
        tags.extend(preserve.then(|| (Addon::PRESERVE_TAG.to_owned(), "true".to_owned())));
        let mut addon = Addon {
            tags,
            ..settings.clone()
        };
        match (&role, identity) {
            (Some((_, arn)), Identity::Irsa) => addon.irsa_role = Some(arn.get(r)),
            (Some((account, arn)), Identity::PodIdentity) => {
                addon.pod_identity = [(account.clone(), arn.get(r))].into()
            }
            (None, _) => {}
        }
        addon
    })
}
