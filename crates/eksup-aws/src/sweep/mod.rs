//! Removing what a cluster made by itself, whether or not the cluster is still there.

mod age;
mod auto_mode;
mod balancers;
mod karpenter;
mod network;
mod scope;
mod volumes;

use async_trait::async_trait;
use eksup_engine::{Live, Pass, Registry, Removal, Result, Stage, Status, Step, Sweeper};
use eksup_model::kinds::swept::{Product, Swept};
use scope::{Scope, ScopeFinder};
pub use volumes::VolumeJudge;

use crate::Aws;

/// Finds and deletes one product. It is only asked within a scope.
#[async_trait]
trait ScopedSweeper: Send + Sync + 'static {
    type Product: Product;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<Self::Product>>;

    async fn delete(&self, aws: &Aws, id: &str, step: &Step) -> Result<Removal>;
}

type Found<P> = Vec<Live<Swept<P>>>;

fn found<P: Product>(key: String, id: String, spec: Swept<P>, is_deleting: bool) -> Live<Swept<P>> {
    let status = if is_deleting {
        Status::Deleting
    } else {
        Status::Ready
    };
    Live {
        key,
        id,
        spec,
        output: (),
        status,
    }
}

struct Scoped<S>(ScopeFinder, S);

#[async_trait]
impl<S: ScopedSweeper> Sweeper<Swept<S::Product>> for Scoped<S> {
    fn stage(&self) -> &'static Stage {
        S::Product::stage()
    }

    async fn list(&self, pass: &Pass) -> Result<Found<S::Product>> {
        match self.0.scope(pass).await? {
            Some(scope) => self.1.find(&self.0.aws, &scope).await,
            None => Ok(Vec::new()),
        }
    }

    async fn delete(&self, live: &Live<Swept<S::Product>>, step: &Step) -> Result<Removal> {
        self.1.delete(&self.0.aws, &live.id, step).await
    }
}

pub(crate) fn register(aws: &Aws, registry: &mut Registry) {
    let finder = ScopeFinder::new(aws);
    registry.sweep(Scoped(finder.clone(), balancers::LoadBalancers));
    registry.sweep(Scoped(finder.clone(), balancers::TargetGroups));
    registry.sweep(Scoped(finder.clone(), balancers::ClassicLoadBalancers));
    registry.sweep(Scoped(finder.clone(), karpenter::Instances));
    registry.sweep(Scoped(finder.clone(), karpenter::LaunchTemplates));
    registry.sweep(Scoped(finder.clone(), karpenter::InstanceProfiles));
    registry.sweep(Scoped(finder.clone(), auto_mode::Instances));
    registry.sweep(Scoped(finder.clone(), auto_mode::LaunchTemplates));
    registry.sweep(Scoped(finder.clone(), auto_mode::InstanceProfiles));
    registry.sweep(Scoped(finder.clone(), network::Interfaces));
    registry.sweep(Scoped(finder.clone(), network::Groups));
    registry.sweep(Scoped(finder, network::GuardDutyEndpoints));
}

impl Aws {
    /// Has a teardown look for the cluster's volumes, and delete those that `judge` allows.
    pub fn register_volume_sweeper(&self, registry: &mut Registry, judge: impl VolumeJudge) {
        if self.existing_cluster().is_some() {
            return;
        }
        registry.sweep(volumes::Volumes {
            finder: ScopeFinder::new(self),
            judge: Box::new(judge),
        });
    }
}
