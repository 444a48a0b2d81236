use eksup_config::{Amount, Volume};
use eksup_engine::{Dependency, Ref, UNKNOWN};

use super::{Group, NodeAccess, autoscaling, free_name, ids_of, images, shape, signed, template};
use crate::kinds::compute::{FirstNodes, NodeGroup, NodeTaint, Unavailable};
use crate::kinds::eks::{AccessEntry, Cluster};
use crate::stack::Blueprint;
use crate::tags::AUTOSCALE;

pub(super) fn build(
    out: &mut Blueprint,
    group: &Group<'_>,
    access: &mut NodeAccess,
) -> Ref<NodeGroup> {
    let (inputs, config) = (group.inputs, group.config);
    let role = group.role(out);
    let template = template::build(out, group, None);
    let subnets = ids_of(&group.subnets);
    let mut needs = group.needs();

    let existing = group.existing_template;
    let is_custom =
        !config.has_eks_image() || existing.is_some_and(|template| template.image.is_some());
    // EKS takes a custom image for Linux, but keeps an entry that it finds.
    if is_custom && config.is_windows() {
        needs.push(access.add_of_type(out, group.context, &role, AccessEntry::WINDOWS_NODE));
    }
    let has_own_type = existing.is_some_and(|template| template.instance_type.is_some());
    let taints = config.taints.iter().map(|(key, taint)| {
        let taint = NodeTaint {
            effect: taint.effect.api().to_owned(),
            value: taint.value.clone().filter(|value| !value.is_empty()),
        };
        (key.clone(), vec![taint])
    });
    let mut draft = NodeGroup {
        name: free_name::<NodeGroup>(inputs.inventory, group.key, &inputs.config.node_groups),
        role: String::new(),
        subnets: Vec::new(),
        template: Default::default(),
        instance_types: if has_own_type {
            Vec::new()
        } else {
            config.instance_types.clone()
        },
        capacity_type: config.capacity_type.api().to_owned(),
        ami_type: if is_custom {
            NodeGroup::CUSTOM_AMI
        } else {
            group.ami.ami_type.api()
        }
        .to_owned(),
        version: (!is_custom).then(|| group.version()),
        release_version: if is_custom {
            None
        } else {
            images::release(out, group)
        },
        sizes: group.sizing.sizes.clone(),
        start: group.sizing.scale,
        shape: shape::of(inputs.config, group),
        labels: config.labels.clone(),
        taints: taints.collect(),
        max_unavailable: match config.update.max_unavailable {
            Amount::Count(nodes) => Unavailable::Nodes(signed(nodes)),
            Amount::Percent(share) => Unavailable::Percent(signed(share)),
        },
        update_strategy: config.update.strategy.api().to_owned(),
        node_repair: config.node_repair,
        force: config.update.force,
        disk_size: config.has_no_template.then(|| {
            let usual = if config.is_windows() {
                Volume::WINDOWS_SIZE
            } else {
                Volume::DEFAULT_SIZE
            };
            signed(config.disk.size.unwrap_or(usual))
        }),
        remote_access: config.remote_access.clone().map(|mut access| {
            access.source_security_groups.sort();
            access
        }),
        tags: inputs.tags::<NodeGroup>(group.key),
        scaling_group_tags: None,
    };
    draft.tags.extend(config.tags.clone());
    let mut handed_on = autoscaling::tags(group, &draft.shape);
    // On the group itself, it says that its Auto Scaling group has tags to compare.
    let mark = handed_on.get_key_value(AUTOSCALE);
    (draft.tags).extend(mark.map(|(key, value)| (key.clone(), value.clone())));
    handed_on.extend(draft.user_tags());
    draft.scaling_group_tags = Some(handed_on);
    out.graph.add(group.key, move |r| {
        r.after(&needs);
        NodeGroup {
            role: role.arn.get(r),
            subnets: subnets.get(r),
            template: template.get(r),
            ..draft.clone()
        }
    })
}

/// What lets a new cluster's pods start before their group is active. In a cluster that may be in
/// use, nothing moves until EKS has vouched for the group.
pub(super) fn first_nodes(
    out: &mut Blueprint,
    group: &Group<'_>,
    added: Ref<NodeGroup>,
) -> Option<Dependency> {
    let inputs = group.inputs;
    let cluster = inputs.inventory.get::<Cluster>(Cluster::KEY);
    let check = FirstNodes {
        group: free_name::<NodeGroup>(inputs.inventory, group.key, &inputs.config.node_groups),
        count: usize::try_from(group.sizing.scale.desired).ok()?,
    };
    (cluster.is_none_or(|live| live.output.endpoint == UNKNOWN) && check.count > 0)
        .then(|| out.graph.shortcut(group.key, added, check))
}
