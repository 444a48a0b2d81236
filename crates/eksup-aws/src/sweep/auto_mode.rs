//! What Auto Mode makes for its nodes, which can outlast the cluster.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, Filter};
use eksup_engine::{Removal, Result, Step};
use eksup_model::facts::auto_mode::{CLUSTER_TAG, POOL_TAG};
use eksup_model::facts::vpc::Instance;
use eksup_model::kinds::swept::{AutoModeInstance, AutoModeProfile, AutoModeTemplate, Swept};

use super::{Found, Scope, ScopedSweeper, found};
use crate::Aws;
use crate::ec2::{filter, give_up_after};
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::values::text;

/// How long EKS is given to delete a launch template that EC2 lets nobody else delete.
const PATIENCE: Duration = Duration::from_mins(10);

impl Aws {
    fn made_by_auto_mode(&self, mark: &str) -> [Filter; 2] {
        [
            filter(&format!("tag:{CLUSTER_TAG}"), [self.cluster()]),
            filter("tag-key", [mark]),
        ]
    }

    /// In any state.
    pub(crate) async fn auto_mode_instances(&self) -> Result<Vec<Instance>> {
        self.instances(&self.made_by_auto_mode(POOL_TAG)).await
    }

    /// Those made for claims. One that was only tagged so that it can be mounted is its owner's.
    pub(crate) async fn auto_mode_volumes(&self) -> Result<Vec<sdk::Volume>> {
        self.volumes(&self.made_by_auto_mode("CSIVolumeName")).await
    }

    /// The names of the instance profiles that EKS made for the cluster's NodeClasses.
    ///
    /// IAM has no regions, and the tag holds only a name, which a cluster elsewhere may have too.
    pub(crate) async fn auto_mode_profiles(&self) -> Result<Vec<String>> {
        let listed = all!(self.iam().list_instance_profiles()).await?;
        let (region, path) = (&self.env.region, self.env.iam_path());
        let near = listed.iter().filter(|one| {
            let name = &one.instance_profile_name;
            let is_named = name.contains(region) && name.contains(self.cluster());
            name.starts_with("eks") && (is_named || one.roles.iter().any(|role| role.path == path))
        });
        // A listing has no tags.
        let reads = near.map(|one| self.instance_profile(&one.instance_profile_name));
        let profiles = read_each(reads.collect()).await?.into_iter();
        let own = profiles.filter(|one| {
            let mut tags = one.tags().iter();
            // Karpenter sets the tag too, and keeps its profiles under a path.
            !one.path.starts_with("/karpenter/")
                && tags.any(|tag| tag.key == CLUSTER_TAG && tag.value == self.cluster())
        });
        Ok(own.map(|one| one.instance_profile_name).collect())
    }
}

pub(super) struct Instances;

#[async_trait]
impl ScopedSweeper for Instances {
    type Product = AutoModeInstance;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<AutoModeInstance>> {
        let all = aws.auto_mode_instances().await?;
        let standing = all.iter().filter_map(|one| {
            let (vpc_id, is_leaving) = (one.vpc_id.as_deref(), one.state == "shutting-down");
            let is_near = scope.covers(vpc_id) || (is_leaving && vpc_id.is_none());
            let spec = Swept::new(format!("of node pool {}", one.tags.get(POOL_TAG)?));
            (is_near && one.state != "terminated")
                .then(|| found(one.id.clone(), one.id.clone(), spec, is_leaving))
        });
        Ok(standing.collect())
    }

    /// EC2 ends such an instance for nobody but EKS, which does so once the cluster goes.
    async fn delete(&self, _aws: &Aws, _id: &str, _step: &Step) -> Result<Removal> {
        Ok(Removal::Started)
    }
}

pub(super) struct LaunchTemplates;

#[async_trait]
impl ScopedSweeper for LaunchTemplates {
    type Product = AutoModeTemplate;

    async fn find(&self, aws: &Aws, _scope: &Scope) -> Result<Found<AutoModeTemplate>> {
        let filters = aws.made_by_auto_mode("eks:kubernetes-node-class-name");
        let all = aws.launch_templates(&filters).await?;
        let each = all.iter().map(|template| {
            let id = text(template.launch_template_id());
            found(
                id.clone(),
                id,
                Swept::new(text(template.launch_template_name())),
                false,
            )
        });
        Ok(each.collect())
    }

    async fn delete(&self, aws: &Aws, id: &str, step: &Step) -> Result<Removal> {
        let request = aws.ec2().delete_launch_template().launch_template_id(id);
        (request.send().await.blocked_on(&["OperationNotPermitted"]))
            .none_on(&["InvalidLaunchTemplateId.NotFound"])
            .map_err(|fault| give_up_after(PATIENCE, fault, step))?;
        Ok(Removal::Gone)
    }
}

pub(super) struct InstanceProfiles;

#[async_trait]
impl ScopedSweeper for InstanceProfiles {
    type Product = AutoModeProfile;

    async fn find(&self, aws: &Aws, _scope: &Scope) -> Result<Found<AutoModeProfile>> {
        let names = aws.auto_mode_profiles().await?.into_iter();
        let each = names.map(|name| found(name.clone(), name, Swept::new("Auto Mode's"), false));
        Ok(each.collect())
    }

    async fn delete(&self, aws: &Aws, name: &str, _step: &Step) -> Result<Removal> {
        aws.sweep_profile(name).await?;
        Ok(Removal::Gone)
    }
}
