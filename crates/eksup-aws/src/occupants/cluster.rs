//! Others' nodes on the cluster. EKS refuses to delete it under some, and strands the rest.

use aws_sdk_eks::types::{FargateProfileStatus, NodegroupStatus};
use eksup_engine::{Inventory, Pass, Result};
use eksup_model::facts::ownership::cluster_tag;
use eksup_model::kinds::compute::{FargateProfile, NodeGroup};
use eksup_model::kinds::swept::occupants::{Occupant, Occupants};

use super::if_permitted;
use crate::Aws;
use crate::ec2::filter;
use crate::values::text;

#[derive(Default)]
pub(super) struct OthersCompute {
    pub groups: Vec<Occupant>,
    pub profiles: Vec<Occupant>,
}

impl Aws {
    /// Node groups, Fargate profiles and self-managed nodes that the environment did not make.
    pub async fn cluster_occupants(&self, inventory: &Inventory, pass: &Pass) -> Result<Occupants> {
        let mut occupants = Occupants::default();
        let own = self.own_cluster(pass).await?;
        let Some(cluster) = own.filter(|cluster| !cluster.spec.vpc_id.is_empty()) else {
            return Ok(occupants);
        };
        let owners = self.owners().with_scaling_groups(inventory);
        let tag = format!("tag:{}", cluster_tag(self.cluster()));
        let nodes = [
            filter(&tag, ["owned"]),
            filter("vpc-id", [cluster.spec.vpc_id]),
        ];
        let (compute, nodes) =
            tokio::join!(Box::pin(self.others_compute(pass)), self.instances(&nodes));
        let compute = if_permitted(
            &mut occupants.unchecked,
            "the cluster's node groups",
            compute,
        )?;
        let nodes = if_permitted(&mut occupants.unchecked, "the cluster's nodes", nodes)?;
        occupants.extend([compute.groups, compute.profiles].concat());
        occupants.extend((nodes.iter()).filter_map(|node| Occupant::instance(node, &owners)));
        let groups = self.scaling_groups(&tag, "owned").await;
        let groups = if_permitted(
            &mut occupants.unchecked,
            "the cluster's Auto Scaling groups",
            groups,
        )?;
        // A forgotten group may have no node, or only new ones with its launch template's tags.
        for group in groups.iter().filter(|group| group.status.is_none()) {
            let tags = crate::autoscaling::tags_of(group);
            let what = format!(
                "the Auto Scaling group {}",
                text(group.auto_scaling_group_name())
            );
            let is_anothers = !tags.contains_key(eksup_model::tags::ENVIRONMENT)
                && !tags.contains_key("eks:nodegroup-name");
            if is_anothers && occupants.iter().all(|named| named.what != what) {
                occupants.extend([Occupant::new(
                    what,
                    "delete the group, and with it its instances",
                )]);
            }
        }
        Ok(occupants)
    }

    pub(super) async fn others_compute(&self, pass: &Pass) -> Result<OthersCompute> {
        let (groups, profiles) =
            tokio::try_join!(self.shared_node_groups(pass), self.shared_profiles(pass))?;
        let (cluster, mut others) = (self.cluster(), OthersCompute::default());
        for group in &groups.0 {
            if group.status != Some(NodegroupStatus::Deleting)
                && self.key_of::<NodeGroup>(group).is_none()
            {
                let name = text(group.nodegroup_name());
                let command = format!(
                    "eks delete-nodegroup --cluster-name {cluster} --nodegroup-name {name}"
                );
                let occupant = self.removable(format!("the node group {name}"), &command);
                others.groups.push(occupant.within(group.subnets()));
            }
        }
        for profile in &profiles.0 {
            if profile.status != Some(FargateProfileStatus::Deleting)
                && self.key_of::<FargateProfile>(profile).is_none()
            {
                let name = text(profile.fargate_profile_name());
                let command = format!(
                    "eks delete-fargate-profile --cluster-name {cluster} --fargate-profile-name {name}"
                );
                let occupant = self.removable(format!("the Fargate profile {name}"), &command);
                others.profiles.push(occupant.within(profile.subnets()));
            }
        }
        Ok(others)
    }
}
