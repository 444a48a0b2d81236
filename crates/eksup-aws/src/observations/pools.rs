//! The cluster's nodes: managed groups, self-managed groups, loose instances and Fargate profiles.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_autoscaling::types::{self as scaling, AutoScalingGroup};
use aws_sdk_eks::types::{AmiTypes, FargateProfile, Nodegroup};
use eksup_engine::Result;
use eksup_model::diagnosis::observations::{Cluster, Launch, Pool, PoolKind, Reading, Scaling};
use eksup_model::facts::auto_mode;
use eksup_model::facts::ownership::{
    NODE_GROUP_TAG, NODE_POOL_TAG, SCALING_GROUP_TAG, cluster_tag,
};
use eksup_model::facts::vpc::Instance;
use futures::future::OptionFuture;

use super::launch::{self, role_of_profile};
use super::patiently;
use crate::Aws;
use crate::autoscaling::{has_failed, in_service, subnets_of, tags_of};
use crate::ec2::filter;
use crate::fan_out::read_each;
use crate::values::{text, word};

struct Reader<'a> {
    aws: &'a Aws,
    cluster: &'a Cluster,
    /// The tag by which Kubernetes knows a cluster's machines.
    tag: String,
    running: Result<Vec<Instance>>,
}

pub(super) async fn read(aws: &Aws, cluster: &Cluster) -> Vec<Reading<Vec<Pool>>> {
    let filters = [
        filter("vpc-id", [&cluster.vpc]),
        filter("instance-state-name", ["running"]),
    ];
    let reader = Reader {
        aws,
        cluster,
        tag: cluster_tag(&cluster.name),
        running: patiently(aws, || aws.instances(&filters)).await,
    };
    let (managed, self_managed, loose, fargate) = tokio::join!(
        Box::pin(reader.managed()),
        Box::pin(reader.self_managed()),
        Box::pin(reader.loose()),
        patiently(aws, || reader.fargate()),
    );
    [managed, self_managed, loose, fargate]
        .map(Reading::from)
        .into()
}

impl Reader<'_> {
    async fn managed(&self) -> Result<Vec<Pool>> {
        let (aws, cluster) = (self.aws, &self.cluster.name);
        let names = patiently(aws, || aws.node_group_names(cluster)).await?;
        let describe = |name: String| async move {
            let found = patiently(aws, || aws.node_group(cluster, &name)).await?;
            let staying = found.filter(|group| word(group.status()) != "DELETING");
            Ok(OptionFuture::from(staying.map(|group| self.node_group(group))).await)
        };
        read_each(names.into_iter().map(describe).collect()).await
    }

    async fn node_group(&self, found: Nodegroup) -> Pool {
        let name = found
            .resources()
            .and_then(|made| made.auto_scaling_groups().first()?.name());
        let group = match name {
            Some(name) => patiently(self.aws, || self.aws.scaling_group(name)).await,
            None => Ok(None),
        };
        let (launch, instances, scaling) = match group {
            Ok(Some(group)) => {
                // EKS writes the user data, unless the template names an image.
                let has_own_image = found.ami_type == Some(AmiTypes::Custom);
                let launch = self.launch(&group).await.map(|(launch, _)| {
                    Some(Launch {
                        user_data: launch.user_data.filter(|_| has_own_image),
                        ..launch
                    })
                });
                (launch, self.members(&group), self.scaling(&group).await)
            }
            Ok(None) => (Ok(None), Ok(Vec::new()), Ok(None)),
            Err(fault) => (Err(fault.clone()), Err(fault.clone()), Err(fault)),
        };
        Pool {
            kind: PoolKind::Managed,
            name: text(found.nodegroup_name()),
            status: Some(word(found.status())),
            issues: issues!(found),
            subnets: found.subnets().to_vec(),
            role: Reading::of(found.node_role.clone()),
            launch: launch.into(),
            instances: instances.into(),
            scaling: scaling.into(),
        }
    }

    async fn self_managed(&self) -> Result<Vec<Pool>> {
        let list = || self.aws.scaling_groups("tag-key", &self.tag);
        let mut groups = patiently(self.aws, list).await?;
        // Only a group that is being deleted has a status.
        groups
            .retain(|group| group.status.is_none() && !tags_of(group).contains_key(NODE_GROUP_TAG));
        let describe = |group: AutoScalingGroup| async move {
            let launch = self.launch(&group).await;
            let role = match &launch {
                Ok((_, profile)) => role_of_profile(self.aws, profile.as_deref()).await,
                Err(fault) => Err(fault.clone()),
            };
            Ok(Some(Pool {
                kind: PoolKind::SelfManaged,
                name: text(group.auto_scaling_group_name()),
                status: None,
                issues: Vec::new(),
                subnets: subnets_of(&group),
                role: role.into(),
                launch: launch.map(|(launch, _)| Some(launch)).into(),
                instances: self.members(&group).into(),
                scaling: self.scaling(&group).await.into(),
            }))
        };
        read_each(groups.into_iter().map(describe).collect()).await
    }

    async fn loose(&self) -> Result<Vec<Pool>> {
        let mut alike: BTreeMap<_, Vec<Instance>> = BTreeMap::new();
        for found in self.running.as_ref().map_err(Clone::clone)? {
            let tags = &found.tags;
            if tags.contains_key(&self.tag)
                && !tags.contains_key(SCALING_GROUP_TAG)
                && !tags.contains_key(auto_mode::POOL_TAG)
            {
                let name = tags
                    .get(NODE_POOL_TAG)
                    .map_or_else(|| "no group".to_owned(), |pool| format!("NodePool {pool}"));
                let key = (name, found.profile.clone());
                alike.entry(key).or_default().push(found.clone());
            }
        }
        let mut pools = Vec::new();
        for ((name, profile), instances) in alike {
            let subnets: BTreeSet<_> = instances
                .iter()
                .filter_map(|each| each.subnet.clone())
                .collect();
            pools.push(Pool {
                kind: PoolKind::Loose,
                name,
                status: None,
                issues: Vec::new(),
                subnets: subnets.into_iter().collect(),
                role: role_of_profile(self.aws, profile.as_deref()).await.into(),
                launch: Reading::of(None),
                instances: Reading::of(instances),
                scaling: Reading::of(None),
            });
        }
        Ok(pools)
    }

    async fn fargate(&self) -> Result<Vec<Pool>> {
        let profiles = self.aws.fargate_profiles(&self.cluster.name).await?;
        let pool = |profile: &FargateProfile| Pool {
            kind: PoolKind::Fargate,
            name: text(profile.fargate_profile_name()),
            status: Some(word(profile.status())),
            issues: issues!(profile),
            subnets: profile.subnets().to_vec(),
            role: Reading::of(profile.pod_execution_role_arn.clone()),
            launch: Reading::of(Some(Launch {
                groups: Vec::from_iter(self.cluster.own_group.clone()),
                public_address: Some(false),
                user_data: None,
            })),
            instances: Reading::of(Vec::new()),
            scaling: Reading::of(None),
        };
        Ok(profiles.iter().map(pool).collect())
    }

    async fn launch(&self, group: &AutoScalingGroup) -> Result<(Launch, Option<String>)> {
        patiently(self.aws, || launch::read(self.aws, self.cluster, group)).await
    }

    fn members(&self, group: &AutoScalingGroup) -> Result<Vec<Instance>> {
        let running = self.running.as_ref().map_err(Clone::clone)?.iter();
        let is_member =
            |found: &&Instance| in_service(group).any(|each| each.instance_id() == Some(&found.id));
        Ok(running.filter(is_member).cloned().collect())
    }

    async fn scaling(&self, group: &AutoScalingGroup) -> Result<Option<Scaling>> {
        let weight = |member: &scaling::Instance| {
            member
                .weighted_capacity()
                .and_then(|each| each.parse().ok())
                .unwrap_or(1)
        };
        let mut scaling = Scaling {
            group: text(group.auto_scaling_group_name()),
            desired: group.desired_capacity.unwrap_or_default(),
            capacity: in_service(group).map(weight).sum(),
            is_launch_suspended: group
                .suspended_processes()
                .iter()
                .any(|each| each.process_name() == Some("Launch")),
            launch_failure: None,
        };
        if scaling.capacity < scaling.desired {
            let read = || self.aws.scaling_activities(&scaling.group, 20);
            let activities = patiently(self.aws, read).await?;
            let launches = activities.iter().filter(|each| {
                each.description()
                    .is_some_and(|text| text.starts_with("Launching"))
            });
            let latest = launches.max_by_key(|each| (each.start_time, has_failed(each)));
            scaling.launch_failure = latest
                .filter(|each| has_failed(each))
                .map(|each| text(each.status_message()));
        }
        Ok(Some(scaling))
    }
}
