//! Where it is safe to sweep. A cluster's products bear only its name, and a name can be anyone's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aws_sdk_ec2::types::Filter;
use eksup_engine::{Pass, Provider, Result};
use eksup_model::kinds::network::{SecurityGroup, Vpc};
use jiff::Timestamp;

use crate::Aws;
use crate::ec2::filter;

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// The VPCs that the cluster is or was in. With none, nothing shows that there was a cluster of
    /// ours, as for a preview environment, and nothing may be swept.
    pub vpc_ids: BTreeSet<String>,
    /// Those of them that the environment made.
    pub own_vpc_ids: BTreeSet<String>,
    pub is_adopted: bool,
}

impl Scope {
    pub fn in_vpcs(&self) -> Filter {
        filter("vpc-id", &self.vpc_ids)
    }

    pub fn covers(&self, vpc_id: Option<&str>) -> bool {
        vpc_id.is_some_and(|id| self.vpc_ids.contains(id))
    }
}

/// Keeps what it has learnt, because a teardown deletes what shows the scope before it verifies.
#[derive(Clone)]
pub(super) struct ScopeFinder {
    pub aws: Aws,
    known: Arc<Mutex<BTreeSet<String>>>,
    born: Arc<OnceLock<Option<Timestamp>>>,
}

/// `None` if the cluster's name is another's.
struct Observed(Option<Scope>);

impl ScopeFinder {
    pub fn new(aws: &Aws) -> Self {
        Self {
            aws: aws.clone(),
            known: Arc::default(),
            born: Arc::default(),
        }
    }

    /// The earliest time at which the cluster can have made anything, if anything still says.
    pub async fn birth(&self, pass: &Pass) -> Result<Option<Timestamp>> {
        if let Some(born) = self.born.get() {
            return Ok(*born);
        }
        let born = self.aws.beginnings(pass).await?.of_products();
        Ok(*self.born.get_or_init(|| born))
    }

    pub async fn scope(&self, pass: &Pass) -> Result<Option<Scope>> {
        let Some(mut scope) = pass.once(self.observe(pass)).await?.0.clone() else {
            return Ok(None);
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.append(&mut scope.vpc_ids);
        known.extend(pass.locators::<Vpc>().map(str::to_owned));
        scope.vpc_ids.clone_from(&known);
        Ok((!known.is_empty()).then_some(scope))
    }

    async fn observe(&self, pass: &Pass) -> Result<Observed> {
        let aws = &self.aws;
        let (is_foreign, cluster, vpcs, groups) = tokio::try_join!(
            aws.has_foreign_cluster(pass),
            aws.own_cluster(pass),
            aws.own_vpcs(pass),
            Provider::<SecurityGroup>::list(aws, pass)
        )?;
        if is_foreign {
            return Ok(Observed(None));
        }
        let own_vpc_ids: BTreeSet<_> = vpcs.iter().map(|vpc| vpc.id.clone()).collect();
        let mut vpc_ids = own_vpc_ids.clone();
        vpc_ids.extend(groups.into_iter().map(|group| group.spec.vpc_id));
        vpc_ids.extend(cluster.map(|cluster| cluster.spec.vpc_id));
        Ok(Observed(Some(Scope {
            vpc_ids,
            own_vpc_ids,
            is_adopted: aws.beginnings(pass).await?.is_adopted,
        })))
    }
}
