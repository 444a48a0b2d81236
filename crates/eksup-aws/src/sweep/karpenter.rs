//! What Karpenter leaves if it goes before its nodes do.

use std::sync::Arc;

use async_trait::async_trait;
use eksup_engine::{Live, Pass, Purpose, Removal, Result, Step};
use eksup_model::facts::auto_mode;
use eksup_model::facts::ownership::{NODE_POOL_TAG, cluster_tag};
use eksup_model::kinds::swept::{Instance, InstanceProfile, LaunchTemplate, Swept};

use super::{Found, Scope, ScopedSweeper, found};
use crate::Aws;
use crate::ec2::filter;
use crate::error::OrFault;
use crate::values::text;

pub(super) struct Instances;

#[async_trait]
impl ScopedSweeper for Instances {
    type Product = Instance;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<Instance>> {
        let owned = filter(&format!("tag:{}", cluster_tag(aws.cluster())), ["owned"]);
        let all = aws.instances(&[owned]).await?;
        let launched = all.iter().filter_map(|instance| {
            let is_auto_modes = instance.tags.contains_key(auto_mode::POOL_TAG);
            let pool = instance
                .tags
                .get(NODE_POOL_TAG)
                .filter(|_| !is_auto_modes)?;
            let (id, vpc_id) = (&instance.id, instance.vpc_id.as_deref());
            let is_leaving = instance.state == "shutting-down";
            let is_near = scope.covers(vpc_id) || (is_leaving && vpc_id.is_none());
            let spec = Swept::new(format!("of node pool {pool}"));
            (is_near && instance.state != "terminated")
                .then(|| found(id.clone(), id.clone(), spec, is_leaving))
        });
        Ok(launched.collect())
    }

    async fn delete(&self, aws: &Aws, id: &str, _step: &Step) -> Result<Removal> {
        aws.terminate_instance(id).await?;
        Ok(Removal::Started)
    }
}

impl Aws {
    /// Those that Karpenter has launched for the environment's cluster, and that have not ended.
    pub async fn karpenter_instances(&self) -> Result<Vec<Live<Swept<Instance>>>> {
        let pass = Pass::new(Purpose::Recorded, Arc::default());
        let cluster = self.own_cluster(&pass).await?;
        let scope = Scope {
            vpc_ids: cluster.map(|one| one.spec.vpc_id).into_iter().collect(),
            ..Scope::default()
        };
        Instances.find(self, &scope).await
    }

    pub async fn terminate_instance(&self, id: &str) -> Result<()> {
        let request = self.ec2().terminate_instances().instance_ids(id);
        let sent = request.send().await;
        sent.none_on(&["InvalidInstanceID.NotFound"]).map(drop)
    }
}

pub(super) struct LaunchTemplates;

#[async_trait]
impl ScopedSweeper for LaunchTemplates {
    type Product = LaunchTemplate;

    async fn find(&self, aws: &Aws, _scope: &Scope) -> Result<Found<LaunchTemplate>> {
        let all = aws
            .launch_templates(&[filter("tag:karpenter.k8s.aws/cluster", [aws.cluster()])])
            .await?;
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

    async fn delete(&self, aws: &Aws, id: &str, _step: &Step) -> Result<Removal> {
        let sent = aws
            .ec2()
            .delete_launch_template()
            .launch_template_id(id)
            .send()
            .await;
        sent.none_on(&["InvalidLaunchTemplateId.NotFound"])?;
        Ok(Removal::Gone)
    }
}

pub(super) struct InstanceProfiles;

#[async_trait]
impl ScopedSweeper for InstanceProfiles {
    type Product = InstanceProfile;

    async fn find(&self, aws: &Aws, _scope: &Scope) -> Result<Found<InstanceProfile>> {
        let path = format!("/karpenter/{}/{}/", aws.env.region, aws.cluster());
        let names = aws.instance_profile_names(&path).await?.into_iter();
        let each = names.map(|name| found(name.clone(), name, Swept::new("Karpenter's"), false));
        Ok(each.collect())
    }

    async fn delete(&self, aws: &Aws, name: &str, _step: &Step) -> Result<Removal> {
        aws.sweep_profile(name).await?;
        Ok(Removal::Gone)
    }
}
