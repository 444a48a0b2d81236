use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_eks::types::{self as sdk, NodegroupIssueCode, NodegroupStatus};
use eksup_config::RemoteAccess;
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::kinds::compute::{
    GroupOutput, NodeGroup, NodeTaint, Scale, TemplateVersion, Unavailable,
};

use super::node_group_updates::{launch_template, node_repair, taints, update_config};
use super::{IN_USE, NOT_FOUND, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::values::{returned, text, word};

/// What EKS says of a role or a launch template that it cannot see yet.
const UNSEEN: &[&str] = &[
    "Following required service principals",
    "cannot be found",
    "could not be found",
    "does not exist",
    "Amazon EKS Managed Policies",
];
/// The hook with which EKS holds each terminating instance while it drains the node.
const DRAIN_HOOK: &str = "Terminate-LC-Hook";

/// Every group of the cluster, ours or not.
pub(crate) struct Groups(pub Vec<sdk::Nodegroup>);

#[async_trait]
impl Provider<NodeGroup> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<NodeGroup>>> {
        let mut groups = self.ours(&self.shared_node_groups(pass).await?.0, live);
        for group in &mut groups {
            self.read_scaling_group_tags(group, pass).await?;
        }
        Ok(groups)
    }

    async fn read(&self, known: &Live<NodeGroup>, step: &Step) -> Result<Option<Live<NodeGroup>>> {
        let Some(group) = self.node_group(self.cluster(), &known.id).await? else {
            return Ok(None);
        };
        let mut found = live(known.key.clone(), &group);
        // A group whose instances cannot launch just stays CREATING, and only Auto Scaling says why.
        if let Status::Busy(on) = &mut found.status
            && let Some(failure) = self.launch_failure(&found.output.auto_scaling_group).await
        {
            *on = failure;
        }
        self.reread_scaling_group_tags(&mut found, step).await?;
        Ok(Some(found))
    }

    async fn create(&self, wanted: &NodeGroup, step: &Step) -> Result<Live<NodeGroup>> {
        let scaling = sdk::NodegroupScalingConfig::builder()
            .min_size(wanted.start.min)
            .desired_size(wanted.start.desired)
            .max_size(wanted.start.max.max(1));
        let ami_type = Some(wanted.ami_type.as_str()).filter(|name| *name != NodeGroup::CUSTOM_AMI);
        let request = self
            .eks()
            .create_nodegroup()
            .cluster_name(self.cluster())
            .nodegroup_name(&wanted.name)
            .node_role(&wanted.role)
            .set_subnets(Some(wanted.subnets.clone()))
            .set_instance_types(
                Some(wanted.instance_types.clone()).filter(|types| !types.is_empty()),
            )
            .capacity_type(wanted.capacity_type.as_str().into())
            .set_ami_type(ami_type.map(Into::into))
            .set_version(wanted.version.clone())
            .set_release_version(wanted.release_version.clone())
            .set_launch_template(launch_template(wanted))
            .set_disk_size(wanted.disk_size)
            .set_remote_access(wanted.remote_access.clone().map(|access| {
                let sources = Some(access.source_security_groups).filter(|all| !all.is_empty());
                sdk::RemoteAccessConfig::builder()
                    .ec2_ssh_key(access.ssh_key)
                    .set_source_security_groups(sources)
                    .build()
            }))
            .scaling_config(scaling.build())
            .set_labels(tag_map(&wanted.labels))
            .set_taints(taints(wanted.taints.iter().flat_map(|(key, all)| {
                all.iter().map(move |one| (key.as_str(), one))
            })))
            .update_config(update_config(wanted))
            .set_node_repair_config(wanted.node_repair.then(|| node_repair(wanted)))
            .set_tags(tag_map(&wanted.tags));
        let reply = request.send().await.exists_on(IN_USE);
        let reply = reply.class_on_text(Class::Lagging, "InvalidParameterException", UNSEEN);
        let reply = reply.class_on_text(Class::Lagging, "InvalidRequestException", UNSEEN)?;
        Ok(live(step.key(), &returned(reply.nodegroup)?))
    }

    async fn update(
        &self,
        live: &Live<NodeGroup>,
        wanted: &NodeGroup,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        // These come first, because they are read only while the group has tags of the user's.
        self.tag_scaling_group(live, changes, step).await?;
        self.retag_eks(&live.output.arn, changes).await?;
        // The settings come first, because they decide how the nodes are replaced.
        self.reconfigure_node_group(live, wanted, changes, step)
            .await?;
        if changes.iter().any(NodeGroup::rolls) {
            step.permit_write()?;
            self.roll_node_group(live, wanted, step).await?;
        }
        Ok(())
    }

    async fn delete(&self, live: &Live<NodeGroup>, step: &Step) -> Result<Removal> {
        if let Status::Failed(why) = &live.status
            && step.elapsed() > self.pace().scaled(Duration::from_mins(15))
        {
            return Err(Fault::fatal(format!("EKS could not delete it: {why}"))
                .with_hint("remove the cause and run the command again"));
        }
        if step.is_teardown() && !live.output.auto_scaling_group.is_empty() {
            self.skip_drain(&live.output.auto_scaling_group).await;
        }
        let request = self
            .eks()
            .delete_nodegroup()
            .cluster_name(self.cluster())
            .nodegroup_name(&live.id);
        let reply = request.send().await.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(reply.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(&self, wanted: &NodeGroup, pass: &Pass) -> Result<Option<Live<NodeGroup>>> {
        let groups = self.shared_node_groups(pass).await?;
        let named = (groups.0.iter()).find(|group| group.nodegroup_name() == Some(&wanted.name));
        let mut found = named.map(|group| live(String::new(), group));
        if let Some(group) = &mut found {
            self.read_scaling_group_tags(group, pass).await?;
        }
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(&self, live: &Live<NodeGroup>, wanted: &NodeGroup, _step: &Step) -> Result<()> {
        self.edit_eks_tags(&live.output.arn, marking(&wanted.tags))
            .await
    }

    async fn conflict(&self, wanted: &NodeGroup, pass: &Pass) -> Result<Option<String>> {
        let groups = self.shared_node_groups(pass).await?;
        let found = groups
            .0
            .iter()
            .find(|group| group.nodegroup_name() == Some(&wanted.name));
        let what = format!("the node group {}", wanted.name);
        Ok(self.name_conflict::<NodeGroup>(&what, found, &wanted.tags))
    }
}

impl Aws {
    pub(crate) async fn shared_node_groups(&self, pass: &Pass) -> Result<Arc<Groups>> {
        pass.once(async {
            if !self.has_cluster(pass).await? {
                return Ok(Groups(Vec::new()));
            }
            let names = self.node_group_names(self.cluster()).await;
            let names = names.none_on(NOT_FOUND)?.unwrap_or_default();
            let reads = (names.iter()).map(|name| self.node_group(self.cluster(), name));
            Ok(Groups(read_each(reads.collect()).await?))
        })
        .await
    }

    /// No pod has anywhere to go in a teardown. If the hook stays, the deletion is only slower.
    async fn skip_drain(&self, auto_scaling_group: &str) {
        if let Err(fault) = self.delete_hook(auto_scaling_group, DRAIN_HOOK).await {
            tracing::debug!(%fault, "the nodes will be drained");
        }
    }
}

pub(crate) fn live(key: String, group: &sdk::Nodegroup) -> Live<NodeGroup> {
    let scale = group
        .scaling_config()
        .map_or_else(Scale::default, |sizes| Scale {
            min: sizes.min_size.unwrap_or_default(),
            desired: sizes.desired_size.unwrap_or_default(),
            max: sizes.max_size.unwrap_or_default(),
        });
    let mut taints = BTreeMap::<_, Vec<_>>::new();
    for taint in group.taints() {
        taints
            .entry(text(taint.key()))
            .or_default()
            .push(NodeTaint {
                effect: word(taint.effect()),
                value: taint.value.clone().filter(|value| !value.is_empty()),
            });
    }
    let update = group.update_config();
    let scaling_groups = group
        .resources()
        .map(|resources| resources.auto_scaling_groups());
    Live {
        key,
        id: text(group.nodegroup_name()),
        spec: NodeGroup {
            name: text(group.nodegroup_name()),
            role: text(group.node_role()),
            subnets: group.subnets().to_vec(),
            instance_types: group.instance_types().to_vec(),
            capacity_type: word(group.capacity_type()),
            ami_type: word(group.ami_type()),
            version: group.version.clone(),
            release_version: group.release_version.clone(),
            template: TemplateVersion {
                id: text(group.launch_template().and_then(|template| template.id())),
                version: text(
                    group
                        .launch_template()
                        .and_then(|template| template.version()),
                ),
            },
            disk_size: group.disk_size,
            remote_access: group.remote_access().and_then(|access| {
                let mut source_security_groups = access.source_security_groups().to_vec();
                source_security_groups.sort();
                Some(RemoteAccess {
                    ssh_key: access.ec2_ssh_key.clone()?,
                    source_security_groups,
                })
            }),
            sizes: scale.into(),
            start: scale,
            shape: Default::default(),
            labels: tags_of(group.labels()),
            taints,
            max_unavailable: match update.and_then(|update| update.max_unavailable_percentage) {
                Some(share) => Unavailable::Percent(share),
                None => Unavailable::Nodes(
                    update
                        .and_then(|update| update.max_unavailable)
                        .unwrap_or(1),
                ),
            },
            update_strategy: (update.and_then(|update| update.update_strategy()))
                .unwrap_or(&sdk::NodegroupUpdateStrategies::Default)
                .to_string(),
            node_repair: group.node_repair_config().and_then(|repair| repair.enabled) == Some(true),
            force: false,
            tags: tags_of(group.tags()),
            scaling_group_tags: Some(BTreeMap::new()),
        },
        output: GroupOutput {
            arn: text(group.nodegroup_arn()),
            auto_scaling_group: text(scaling_groups.and_then(|groups| groups.first()?.name())),
        },
        status: status(group),
    }
}

fn status(group: &sdk::Nodegroup) -> Status {
    let issues = group
        .health()
        .map(|health| health.issues())
        .unwrap_or_default();
    let told = |otherwise: &str| {
        let each = issues.iter().map(|issue| {
            let code = issue.code().map_or("Unknown", AsRef::as_ref);
            format!("{code}: {}", issue.message().unwrap_or_default())
        });
        if issues.is_empty() {
            otherwise.to_owned()
        } else {
            each.collect::<Vec<_>>().join("; ")
        }
    };
    let has_lost_group = issues
        .iter()
        .any(|issue| issue.code == Some(NodegroupIssueCode::AutoScalingGroupNotFound));
    match group.status() {
        Some(NodegroupStatus::Active) => Status::Ready,
        Some(NodegroupStatus::Deleting) => Status::Deleting,
        Some(NodegroupStatus::CreateFailed) => Status::Failed(told("its creation failed")),
        Some(NodegroupStatus::DeleteFailed) => Status::Failed(told("its deletion failed")),
        Some(NodegroupStatus::Degraded) if has_lost_group => Status::Failed(told("")),
        Some(NodegroupStatus::Degraded) => Status::Broken(told("it is degraded")),
        Some(NodegroupStatus::Updating) => Status::Busy(told("an update")),
        _ => Status::Busy(told("nodes to join")),
    }
}
