//! The VPC, its subnets by tier, and the security groups. All stay existing resources.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::import::Draft;
use serde_json::{Value, json};

use super::LiveCluster;
use crate::facts::routing::Exit;
use crate::kinds::compute::TemplateData;

const PUBLIC_ROLE_TAG: &str = "kubernetes.io/role/elb";

/// The ids in `network.privateSubnets` and `network.publicSubnets`.
pub(super) struct Subnets {
    pub private: BTreeSet<String>,
    public: BTreeSet<String>,
}

impl Subnets {
    /// A group's `subnets`.
    pub fn choice(&self, ids: &[String]) -> Value {
        let own: BTreeSet<_> = ids.iter().cloned().collect();
        if own == self.private {
            "private".into()
        } else if own == self.public {
            "public".into()
        } else {
            json!(own)
        }
    }
}

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster) -> Subnets {
    let cluster = &live.cluster.spec;
    let subnets = tiers(live);
    draft.set(&["network", "vpc"], cluster.vpc_id.as_str());
    draft.set(&["network", "ipFamily"], cluster.ip_family.as_str());
    let of_control_plane: BTreeSet<_> = cluster.subnets.iter().cloned().collect();
    let is_apart = of_control_plane != subnets.private;
    for (key, ids, is_needed) in [
        ("privateSubnets", &subnets.private, true),
        ("publicSubnets", &subnets.public, true),
        ("controlPlaneSubnets", &of_control_plane, is_apart),
    ] {
        if is_needed && !ids.is_empty() {
            let mut ids = Vec::from_iter(ids);
            ids.sort_by_key(|id| Some(&live.vpc.as_ref()?.subnets.get(*id)?.zone.name));
            draft.set(&["network", key], json!(ids));
        }
    }
    if live.vpc.is_none() {
        let why = "EC2 does not list it, so it is unknown which subnets are public";
        draft.remark(format!("VPC {}", cluster.vpc_id), why);
    }
    security_groups(draft, live);
    subnets
}

fn tiers(live: &LiveCluster) -> Subnets {
    let is_public = |id: &String| {
        (live.vpc.as_ref())
            .is_some_and(|vpc| matches!(vpc.routing().path_from(id).end, Ok(Exit::Direct)))
    };
    let of_pods = (live.groups.iter().flat_map(|one| &one.live.spec.subnets))
        .chain(
            live.scaling_groups
                .iter()
                .flat_map(|one| &one.live.spec.subnets),
        )
        .chain(live.profiles.iter().flat_map(|one| &one.spec.subnets));
    let (mut public, mut private): (BTreeSet<_>, BTreeSet<_>) =
        of_pods.cloned().partition(is_public);
    let (own_public, own_private): (BTreeSet<_>, BTreeSet<_>) = live
        .cluster
        .spec
        .subnets
        .iter()
        .cloned()
        .partition(is_public);
    // The control plane's may have no route out, so they are for nodes only if nothing else is.
    if private.is_empty() {
        private = own_private;
    }
    public.extend(own_public);
    // Load balancers go where the controller would put them, or else into any public subnet.
    let all = live.vpc.iter().flat_map(|vpc| vpc.subnets.values());
    let (tagged, others): (Vec<_>, Vec<_>) = (all
        .filter(|one| is_public(&one.id) && !one.zone.is_edge))
    .partition(|one| one.tags.contains_key(PUBLIC_ROLE_TAG));
    public.extend(tagged.iter().map(|one| one.id.clone()));
    if public.len() < 2 {
        public.extend(others.iter().map(|one| one.id.clone()));
    }
    Subnets { private, public }
}

fn security_groups(draft: &mut Draft, live: &LiveCluster) {
    let existing = |id: Option<&String>| id.map_or(json!(false), |id| json!({"id": id}));
    let mut own = live.cluster.spec.security_groups.iter();
    draft.set(&["cluster", "securityGroup"], existing(own.next()));
    draft.set(
        &["cluster", "additionalSecurityGroups"],
        json!(Vec::from_iter(own)),
    );

    // A new group must reach the pods of the old ones, so it joins the group that most of them have.
    let primary = &live.cluster.output.primary_group;
    let templates = (live.groups.iter().map(|one| &one.template))
        .chain(live.scaling_groups.iter().map(|one| &one.template));
    let each: Vec<_> = templates.flatten().map(groups_of).collect();
    let mut counts = BTreeMap::<_, usize>::new();
    for id in each.iter().flatten().filter(|id| **id != primary) {
        *counts.entry(*id).or_default() += 1;
    }
    // One that only some have is for those groups' own needs, such as SSH, unless it is all they have.
    let lacks_primary =
        |id: &String| (each.iter()).any(|all| all.contains(id) && !all.contains(primary));
    counts.retain(|id, count| *count == each.len() || lacks_primary(id));
    let shared = counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map(|(id, _)| id);
    draft.set(&["cluster", "nodeSecurityGroup"], existing(shared));
    // The load balancer controller refuses an interface with two groups that are tagged for the cluster.
    let has_bare_groups = (live.groups.iter()).any(|one| {
        one.template
            .as_ref()
            .is_none_or(|data| groups_of(data).is_empty())
    });
    if shared.is_some() && !has_bare_groups && each.iter().all(|all| !all.contains(primary)) {
        draft.set(&["cluster", "attachPrimarySecurityGroup"], false);
    }
}

fn groups_of(template: &TemplateData) -> BTreeSet<&String> {
    let of_interfaces = template
        .interfaces
        .iter()
        .flat_map(|one| &one.security_groups);
    template
        .security_groups
        .iter()
        .chain(of_interfaces)
        .collect()
}
