//! Self-managed groups. Auto Scaling knows nothing of pods, so a run chooses, drains and ends the
//! instances itself. Nothing goes on without it, and no instance waits for it.

mod drain;
mod roll;

use async_trait::async_trait;
use eksup_aws::Aws;
use eksup_engine::{FieldChange, Live, Pass, Provider, Registry, Removal, Result, Step};
use eksup_kube::Kube;
use eksup_model::kinds::compute::AutoScalingGroup as Group;

use roll::Roll;

/// Takes the place of the provider that AWS registers, and hands it whatever ends no node.
pub fn register(registry: &mut Registry, aws: &Aws, kube: &Kube) {
    registry.provide::<Group>(SelfManaged {
        aws: aws.clone(),
        kube: kube.clone(),
    });
}

struct SelfManaged {
    aws: Aws,
    kube: Kube,
}

#[async_trait]
impl Provider<Group> for SelfManaged {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Group>>> {
        Provider::<Group>::list(&self.aws, pass).await
    }

    async fn read(&self, live: &Live<Group>, step: &Step) -> Result<Option<Live<Group>>> {
        Provider::<Group>::read(&self.aws, live, step).await
    }

    async fn create(&self, wanted: &Group, step: &Step) -> Result<Live<Group>> {
        Provider::<Group>::create(&self.aws, wanted, step).await
    }

    async fn update(
        &self,
        live: &Live<Group>,
        wanted: &Group,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        // An autoscaler may have moved its size since the plan.
        let current = self.read(live, step).await?;
        let live = current.as_ref().unwrap_or(live);
        if !live.spec.ends_nodes(wanted, changes) {
            return Provider::<Group>::update(&self.aws, live, wanted, changes, step).await;
        }
        let roll = Roll::new(&self.aws, &self.kube, step, (&live.spec, wanted), changes);
        Box::pin(roll.run()).await
    }

    async fn delete(&self, live: &Live<Group>, step: &Step) -> Result<Removal> {
        if !step.is_teardown() {
            let roll = Roll::new(&self.aws, &self.kube, step, (&live.spec, &live.spec), &[]);
            Box::pin(roll.empty()).await?;
        }
        Provider::<Group>::delete(&self.aws, live, step).await
    }

    async fn adoptable(&self, wanted: &Group, pass: &Pass) -> Result<Option<Live<Group>>> {
        Provider::<Group>::adoptable(&self.aws, wanted, pass).await
    }

    async fn adopt(&self, live: &Live<Group>, wanted: &Group, step: &Step) -> Result<()> {
        Provider::<Group>::adopt(&self.aws, live, wanted, step).await
    }

    async fn conflict(&self, wanted: &Group, pass: &Pass) -> Result<Option<String>> {
        Provider::<Group>::conflict(&self.aws, wanted, pass).await
    }
}
