//! What managed and self-managed groups have in common.

use eksup_config::{self as config, NodeSubnets, Zones};
use eksup_engine::Dependency;

use super::NodeContext;
use crate::Tags;
use crate::facts::ami_type::AmiChoice;
use crate::facts::compute::{ExistingTemplate, InstanceType};
use crate::kinds::compute::{AutoScalingGroup, NodeGroup};
use crate::stack::network::SubnetRef;
use crate::stack::roles::{RolePurpose, RoleRef, service_role};
use crate::stack::{Blueprint, Finding, Inputs, Sizing, addons};

/// The CNI has a role of its own, so pods that reach the node's credentials gain little.
pub(super) const NODE_POLICIES: [&str; 2] = [
    "AmazonEKSWorkerNodePolicy",
    "AmazonEC2ContainerRegistryPullOnly",
];

pub(super) struct Group<'a> {
    pub inputs: &'a Inputs<'a>,
    pub key: &'a str,
    pub config: &'a config::NodeGroup,
    pub context: NodeContext<'a>,
    pub subnets: Vec<SubnetRef>,
    pub existing_template: Option<&'a ExistingTemplate>,
    /// Each type that it may launch, with its facts if it exists.
    pub types: Vec<(&'a str, Option<&'a InstanceType>)>,
    pub ami: AmiChoice,
    pub sizing: &'a Sizing,
    /// What it waits for, besides what every node needs.
    pub after: Vec<Dependency>,
}

impl<'a> Group<'a> {
    pub fn new(context: NodeContext<'a>, key: &'a str, config: &'a config::NodeGroup) -> Self {
        let (inputs, facts) = (context.inputs, &context.inputs.facts.compute);
        let existing_template = facts.templates.get(key);
        let types = facts.types_of(key, config);
        Self {
            inputs,
            key,
            config,
            context,
            subnets: subnets_of(context, config),
            existing_template,
            types: types
                .iter()
                .map(|name| (name.as_str(), facts.instance_types.get(name)))
                .collect(),
            ami: AmiChoice::of(key, config, facts, inputs.inventory),
            sizing: &inputs.sizings[key],
            after: Vec::new(),
        }
    }

    /// What must be ready before it is made or changed.
    pub fn needs(&self) -> Vec<Dependency> {
        [self.context.needs(&self.subnets), self.after.clone()].concat()
    }

    /// The two types of group have roles apart, because EKS owns a managed role's access entry.
    /// So have the two systems, because an entry is for only one.
    pub fn role(&self, out: &mut Blueprint) -> RoleRef {
        let job = match (self.config.is_managed(), self.config.is_windows()) {
            (true, false) => "nodes",
            (false, false) => "self-managed-nodes",
            (true, true) => "windows-nodes",
            (false, true) => "self-managed-windows-nodes",
        };
        let key = format!("{job}/{}", self.key);
        let purpose = RolePurpose::new(&key, &self.config.role).managed(&NODE_POLICIES);
        let purpose = addons::of_node_role(self.inputs, purpose);
        let mut role = service_role(self.inputs, out, "ec2", purpose);
        role.system = self.config.is_windows().then_some("windows");
        role
    }

    /// The tags of the group, and of all that it launches.
    pub fn tags(&self) -> Tags {
        let mut tags = if self.config.is_managed() {
            self.inputs.derived_tags::<NodeGroup>(self.key)
        } else {
            self.inputs.derived_tags::<AutoScalingGroup>(self.key)
        };
        tags.extend(self.config.tags.clone());
        tags
    }

    /// The Kubernetes version of its nodes after this round.
    pub fn version(&self) -> String {
        self.config.version_under(&self.context.cluster.version)
    }

    /// Those of its types that exist.
    pub fn known_types(&self) -> impl Iterator<Item = (&'a str, &'a InstanceType)> {
        (self.types.iter()).filter_map(|(name, facts)| Some((*name, (*facts)?)))
    }

    /// Says why it could start no node. That must not stop a run that leaves its nodes alone.
    pub fn cannot_launch(&self, out: &mut Blueprint, message: &str, hint: impl Into<String>) {
        let finding = Finding::new(format!("{}: {message}", self.path()), hint);
        out.launch_problems.push((self.key.to_owned(), finding));
    }

    pub fn warn(&self, out: &mut Blueprint, message: &str, hint: impl Into<String>) {
        out.warn(format!("{}: {message}", self.path()), hint);
    }

    /// Where the group is in the file.
    pub fn path(&self) -> String {
        format!("nodeGroups.{}", self.key)
    }
}

fn subnets_of(context: NodeContext<'_>, config: &config::NodeGroup) -> Vec<SubnetRef> {
    let mut subnets = Vec::new();
    for choice in &config.subnets {
        match choice {
            NodeSubnets::Private => subnets.extend_from_slice(&context.network.private),
            NodeSubnets::Public => subnets.extend_from_slice(&context.network.public),
            NodeSubnets::Id(id) => subnets.extend(context.network.by_ids([id])),
        }
    }
    let zones = match &config.zones {
        None => return subnets,
        Some(Zones::Names(names)) => names.clone(),
        Some(Zones::Count(count)) => {
            let mut first = Vec::new();
            for subnet in &subnets {
                if first.len() < *count && !first.contains(&subnet.zone) {
                    first.push(subnet.zone.clone());
                }
            }
            first
        }
    };
    subnets.retain(|subnet| zones.contains(&subnet.zone));
    subnets
}
