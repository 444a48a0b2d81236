//! Asking AWS what the graph needs to know. Whatever the inventory already says is not asked again.

mod addons;
mod auto_mode;
mod cluster;
mod compute;
mod dns;
mod existing_cluster;
mod host;
mod network;
mod sources;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use eksup_config::Config;
use eksup_engine::{Fault, Inventory, Pass, Result};
use eksup_model::facts::{Facts, Options};
use eksup_model::secrets::SecretStates;

use crate::Aws;
pub(crate) use network::existing_vpc;

/// What every question about the facts starts from.
pub(crate) struct Query<'a> {
    pub aws: &'a Aws,
    pub config: &'a Config,
    pub options: &'a Options,
    pub inventory: &'a Inventory,
    pub pass: &'a Pass,
    denied_checks: Mutex<BTreeMap<&'static str, Fault>>,
}

impl Query<'_> {
    /// The network, the cluster and its nodes, of which a preview has none.
    async fn of_cluster(&self) -> Result<Facts> {
        let pace = self.aws.pace();
        if let Some(target) = self.aws.existing_cluster() {
            return pace
                .retry(|| Box::pin(existing_cluster::gather(self, target)))
                .await;
        }
        if self.config.is_preview() {
            return Ok(Facts {
                host_issuer: pace.retry(|| host::issuer(self)).await?,
                ..Facts::default()
            });
        }
        let (auto_mode, network, cluster) = tokio::try_join!(
            pace.retry(|| Box::pin(auto_mode::gather(self))),
            pace.retry(|| network::gather(self)),
            pace.retry(|| cluster::gather(self))
        )?;
        let compute = pace.retry(|| compute::gather(self, &cluster)).await?;
        Ok(Facts {
            network,
            cluster,
            compute,
            auto_mode,
            ..Facts::default()
        })
    }

    /// Once for a plan, however often its graph is built.
    async fn secrets(&self) -> Result<SecretStates> {
        let uses = self.config.aws_secrets().into_iter();
        let all = uses.map(|(_, secret)| secret).collect();
        let states = self
            .pass
            .once(Box::pin(self.aws.secret_states(&all)))
            .await?;
        Ok(SecretStates::clone(&states))
    }

    /// For a read that only serves a check: `None` if it is denied, which the plan then warns of.
    fn unless_denied<T>(&self, subject: &'static str, read: Result<T>) -> Result<Option<T>> {
        eksup_engine::unless_denied(read, |fault| {
            let denied = self.denied_checks.lock();
            denied
                .unwrap_or_else(PoisonError::into_inner)
                .insert(subject, fault);
        })
    }
}

impl Aws {
    /// All facts but the workloads', which come from the disk and the cluster.
    pub async fn facts(
        &self,
        config: &Config,
        options: &Options,
        inventory: &Inventory,
        pass: &Pass,
    ) -> Result<Facts> {
        let pace = self.pace();
        let query = Query {
            aws: self,
            config,
            options,
            inventory,
            pass,
            denied_checks: Mutex::default(),
        };
        let certificates = async {
            let read = pace.retry(|| self.certificates(config)).await;
            query.unless_denied("the apps' certificates", read)
        };
        let (mut facts, secrets, balancers, certificates, dns) = tokio::try_join!(
            query.of_cluster(),
            query.secrets(),
            pace.retry(|| self.ingress_load_balancers(inventory, pass)),
            certificates,
            pace.retry(|| Box::pin(dns::gather(&query)))
        )?;
        facts.secrets = secrets;
        facts.dns = dns;
        facts.lost_load_balancers = balancers.lost;
        facts.balancers = query.unless_denied("the apps' listeners", balancers.balancers)?;
        facts.certificates = certificates.unwrap_or_default();
        facts.denied_checks =
            (query.denied_checks.into_inner()).unwrap_or_else(PoisonError::into_inner);
        Ok(facts)
    }
}
