//! Node groups' sizes, subnets and taints; Fargate profiles; Karpenter.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::field::Field;
use super::network::Network;
use super::output::{Key, Output, key};
use super::{images, instances, roles, ssh};

/// An item of `nodeGroups` or `managedNodeGroups`, and its place in the draft.
pub(super) struct Group<'a> {
    pub from: Field<'a>,
    pub to: Key,
    pub is_managed: bool,
    pub is_private: bool,
    /// Whether it has a launch template of the user's, which then holds most settings.
    pub has_template: bool,
}

pub(super) fn convert(file: &Field<'_>, out: &mut Output, cluster: &Cluster, network: &Network) {
    let mut groups = Vec::new();
    for (list, is_managed) in [("managedNodeGroups", true), ("nodeGroups", false)] {
        for from in file.at(list).items() {
            if let Some(reason) = obstacle(&from) {
                out.leave(&from, reason);
                continue;
            }
            let group = Group {
                to: out.entry(&from, &key("nodeGroups")),
                is_managed,
                is_private: out.restriction(&from.at("privateNetworking")),
                has_template: is_managed && from.at("launchTemplate").is_given(),
                from,
            };
            sizes(&group, out);
            subnets(&group, out, network);
            taints(&group, out);
            out.copy_map(&group.from.at("labels"), &group.to.at("labels"));
            out.copy_map(&group.from.at("tags"), &group.to.at("tags"));
            roles::of_nodes(&group, out, cluster);
            instances::convert(&group, out);
            images::convert(&group, out, cluster);
            groups.push(group);
        }
    }
    ssh::convert(&groups, out, network);
    let host_names = file.at("vpc.hostnameType");
    let mut own = groups.iter().filter(|group| !group.has_template).peekable();
    if !host_names.accept(&["ip-name"])
        && own.peek().is_some()
        && host_names.accept(&["resource-name"])
    {
        own.for_each(|group| out.set(&group.to.at("privateDnsName.hostnameType"), "resourceName"));
    }
    fargate(file, out, network);
    karpenter(&file.at("karpenter"), out);
}

/// Without any compute eksup would start nodes of its own choice, and it needs a place for CoreDNS.
pub(super) fn add_empty_group_if_needed(out: &mut Output, network: &Network) {
    let has =
        |one| (out.get(&key(one))).is_some_and(|value| one == "autoMode" || *value != json!({}));
    let reason = if !["nodeGroups", "fargateProfiles", "autoMode"]
        .into_iter()
        .any(has)
    {
        "there is no group, and eksup needs one"
    } else if (out.draft.errors().iter()).any(|error| error.message.starts_with("CoreDNS")) {
        "CoreDNS needs a group that takes it"
    } else {
        return;
    };
    let has_only_public = network.is_existing && network.ids(false).is_empty();
    let lacks_nat = out
        .get(&key("network.nat"))
        .is_some_and(|nat| nat == "none");
    let is_public = has_only_public || (lacks_nat && !network.is_private);
    let name = out.free_name(&key("nodeGroups"), "main");
    let group = json!({"desired": 0, "subnets": is_public.then_some(["public"])});
    out.set(&key("nodeGroups").named(&name), group);
    let reason =
        format!("{reason}, so there is `{name}`, which has no nodes until you raise `desired`");
    out.draft.remark("nodeGroups", reason);
}

/// Why a group must be left out as a whole, rather than run elsewhere or at another price.
fn obstacle(group: &Field<'_>) -> Option<&'static str> {
    if !group.is_given() || group.entries().is_empty() {
        Some("it is not a node group")
    } else if group.at("localZones").is_given() || group.at("outpostARN").is_given() {
        Some("eksup makes no subnets in Local Zones or on Outposts")
    } else if group.at("instanceMarketOptions").is_given() {
        Some("eksup cannot launch into a Capacity Block, and on-demand instances would cost more")
    } else {
        None
    }
}

/// eksctl's group has two nodes, and a size that is not given follows the others.
fn sizes(group: &Group<'_>, out: &mut Output) {
    let fields = ["minSize", "desiredCapacity", "maxSize"].map(|theirs| group.from.at(theirs));
    let [min, desired, max] = fields.each_ref().map(Field::value);
    let usual = max
        .as_ref()
        .and_then(Value::as_u64)
        .map_or(2, |max| max.min(2));
    let min = min.or(desired.clone()).unwrap_or(usual.into());
    let desired = desired.unwrap_or(min.clone());
    let max = max.unwrap_or(match desired == 0 && group.is_managed {
        true => 1.into(),
        false => desired.clone(),
    });
    for (field, (ours, value)) in
        fields
            .iter()
            .zip([("min", min), ("desired", desired), ("max", max)])
    {
        out.put(field, &group.to.at(ours), value);
        // One size alone would mean the same, but would not read so.
        out.pin(&group.to.at(ours));
    }
}

fn subnets(group: &Group<'_>, out: &mut Output, network: &Network) {
    let (named, zones) = (group.from.at("subnets"), group.from.at("availabilityZones"));
    let to = group.to.at("subnets");
    let has_only_private =
        network.is_private || (network.is_existing && network.ids(true).is_empty());
    if named.is_given() {
        out.leave(&zones, "`subnets` decides the zones");
        return named_subnets(group, out, network);
    }
    if !group.is_private && has_only_private {
        out.remark(
            &group.from,
            "its nodes are in the private subnets, as there are no public ones",
        );
    }
    let is_public = !group.is_private && !has_only_private;
    let tier = if is_public { "public" } else { "private" };
    out.put(&group.from.at("privateNetworking"), &to, vec![tier]);
    out.copy_list(&zones, &group.to.at("zones"));
}

fn named_subnets(group: &Group<'_>, out: &mut Output, network: &Network) {
    let (named, to) = (group.from.at("subnets"), group.to.at("subnets"));
    out.trace(&named, &to);
    for item in named.items() {
        let is_named = |one: &&super::network::Subnet| Some(one.name.as_str()) == item.peek();
        let mut candidates: Vec<_> = network.subnets.iter().filter(is_named).collect();
        candidates.sort_by_key(|one| one.is_public == group.is_private);
        match candidates.first() {
            Some(subnet) if network.is_existing => out.push(&to, subnet.id.clone()),
            Some(subnet) => {
                out.push(
                    &to,
                    if subnet.is_public {
                        "public"
                    } else {
                        "private"
                    },
                );
                out.push(&group.to.at("zones"), subnet.zone.clone());
            }
            None if item.has_variables()
                || item.peek().is_some_and(|id| id.starts_with("subnet-")) =>
            {
                out.push(&to, item.text());
            }
            None => out.leave(&item, "`vpc.subnets` gives no id for a subnet of this name"),
        }
        item.take();
    }
    if !out.has(&to) {
        out.fail(&named, "none of these subnets is known", "list their ids");
    }
}

/// A list of taints, or a map from each key to `value:Effect`.
fn taints(group: &Group<'_>, out: &mut Output) {
    let (field, to) = (group.from.at("taints"), group.to.at("taints"));
    let listed = field.items().into_iter().map(|item| {
        let [name, value, effect] = ["key", "value", "effect"].map(|one| item.at(one).text());
        (name.unwrap_or_default(), value, effect, item)
    });
    let mapped = field.entries().into_iter().filter_map(|(name, item)| {
        let text = item.text()?;
        let (value, effect) = text.rsplit_once(':').unwrap_or(("", &text));
        let value = (!value.is_empty()).then(|| value.to_owned());
        Some((name.to_owned(), value, Some(effect.to_owned()), item))
    });
    for (name, value, effect, item) in listed.chain(mapped) {
        match out.has(&to.named(&name)) {
            true => out.leave(&item, "a group has one taint for each key"),
            false => out.put(
                &item,
                &to.named(&name),
                json!({"value": value, "effect": effect}),
            ),
        }
    }
}

fn fargate(file: &Field<'_>, out: &mut Output, network: &Network) {
    let shared_role = file.at("iam.fargatePodExecutionRoleARN");
    let boundary = file.at("iam.fargatePodExecutionRolePermissionsBoundary");
    let mut unused = vec![&shared_role, &boundary];
    for profile in file.at("fargateProfiles").items() {
        let to = out.entry(&profile, &key("fargateProfiles"));
        let selectors = profile.at("selectors");
        let converted = selectors.items().into_iter().map(|one| {
            let labels = one.at("labels");
            json!({"namespace": one.at("namespace").text(), "labels": labels.is_given().then(|| labels.as_texts())})
        });
        out.put(&selectors, &to.at("selectors"), Vec::from_iter(converted));
        match network.is_existing {
            true => out.copy_list(&profile.at("subnets"), &to.at("subnets")),
            false => out.leave(
                &profile.at("subnets"),
                "they belong to an existing VPC, and there is no `vpc.id`",
            ),
        }
        let own_role = profile.at("podExecutionRoleARN");
        let (used, ours) = match (own_role.is_given(), shared_role.is_given()) {
            (true, _) => (&own_role, "role.arn"),
            (false, true) => (&shared_role, "role.arn"),
            (false, false) => (&boundary, "role.permissionsBoundary"),
        };
        out.copy(used, &to.at(ours));
        unused.retain(|one| one.path != used.path);
    }
    for field in unused {
        out.leave(field, "no Fargate profile uses it");
    }
}

fn karpenter(field: &Field<'_>, out: &mut Output) {
    if !field.is_given() {
        return;
    }
    out.put(
        field,
        &key("karpenter"),
        json!({"namespace": "karpenter", "identity": "irsa"}),
    );
    let version = field.at("version");
    match version
        .text()
        .as_deref()
        .map(|text| text.trim_start_matches('v'))
    {
        Some(old) if old.starts_with("0.") => {
            out.leave(
                &version,
                "eksup's node pools need Karpenter 1, so it installs its default version",
            );
        }
        other => out.put(&version, &key("karpenter.version"), other),
    }
    field.at("createServiceAccount").flag();
    field.at("withSpotInterruptionQueue").accept(&["true"]);
    let reason = "eksup also makes a NodePool, `default`, which has no limits; `karpenter.nodePools` replaces it";
    out.remark(field, reason);
}
