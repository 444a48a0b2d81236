//! The I/O half of every AWS resource kind, in folders by service. No SDK type leaves this crate.
//!
//! This crate serves the `eksup` binary and has no stable interface.

// The SDK's futures nest more deeply than the compiler's default allows.
#![recursion_limit = "512"]

/// Every item of every page of a request, as a future. The SDK's paginators share no trait.
macro_rules! all {
    ($request:expr) => {
        futures::FutureExt::map(
            $request.into_paginator().items().send().try_collect(),
            $crate::error::OrFault::or_fault,
        )
    };
}

mod account;
mod acm;
mod adoption;
mod audit;
mod autoscaling;
mod cloudformation;
mod cloudtrail;
mod ec2;
mod ecr;
mod eks;
mod elb;
mod error;
mod facts;
mod fan_out;
mod forget;
mod iam;
mod import;
mod karpenter_queue;
mod kms;
mod launches;
mod listing;
mod logs;
mod mfa;
mod observations;
mod occupants;
mod pricing;
mod quotas;
mod references;
mod resolver;
mod route53;
mod secrets;
mod ssm;
mod sweep;
mod tagged;
mod target_cluster;
mod token;
mod values;
mod write_gate;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use eksup_engine::Registry;
use eksup_model::Environment;
use eksup_model::facts::ownership::Owners;
use eksup_model::kinds::iam::OidcProvider;
use eksup_model::target_cluster::TargetCluster;

pub use account::{Account, Connection};
pub use forget::TagCopy;
pub use listing::ClusterSighting;
pub use mfa::MfaProfile;
pub use quotas::Quota;
pub use ssm::{Lease, Lock, LockAttempt, LockHolder, StoredRecord};
pub use sweep::VolumeJudge;
pub use token::{ClusterEndpoint, Token};

/// One environment's view of AWS. It is the provider of every AWS kind, and cheap to clone.
#[derive(Clone)]
pub struct Aws {
    account: Account,
    env: Arc<Environment>,
    target: Option<Arc<TargetCluster>>,
    /// This run was denied tagging a managed group's Auto Scaling group, and tries no more.
    is_denied_group_tags: Arc<AtomicBool>,
    adoption: Arc<adoption::Allowance>,
    locked_copy: ssm::LockedCopy,
    secret_values: secrets::SecretValues,
}

impl Aws {
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The same environment, whose own cluster has this name and not the environment's.
    #[must_use]
    pub fn with_cluster(mut self, name: Option<&str>) -> Self {
        let other = name.filter(|name| *name != self.env.name);
        Arc::make_mut(&mut self.env).cluster = other.map(str::to_owned);
        self
    }

    fn cluster(&self) -> &str {
        self.env.cluster_name()
    }

    fn owners(&self) -> Owners<'_> {
        Owners::new(&self.env)
    }

    pub fn register(&self, registry: &mut Registry) {
        if self.existing_cluster().is_some() {
            return self.register_for_existing(registry);
        }
        eksup_model::kinds::provide_aws(self, registry);
        sweep::register(self, registry);
        registry.probe::<OidcProvider>(self.clone());
    }
}

impl Deref for Aws {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.account
    }
}
