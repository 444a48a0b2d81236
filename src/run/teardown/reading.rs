//! One look at an environment that is being removed.

use std::collections::BTreeSet;

use eksup_engine::{Address, Class, Inventory, Kind, Pass, Plan, Remark};
use eksup_model::kinds::dns::{self};
use eksup_model::kinds::kube::Object;
use eksup_model::kinds::network::FlowLog;
use eksup_model::kinds::swept::{Swept, Volume};
use eksup_model::record::Record;
use eksup_model::stack::Finding;

use crate::base::error::{Error, Result};
use crate::report::document::Unread;
use crate::run::guards::{self, not_a_preview};
use crate::run::removal;
use crate::run::session::Session;

/// What one look at the environment found.
pub(super) struct Reading {
    pub inventory: Inventory,
    pub pass: Pass,
    pub plan: Plan,
    pub warnings: Vec<Finding>,
    pub blockers: Vec<Finding>,
}

impl Reading {
    pub fn doomed(&self) -> BTreeSet<(Address, Option<String>)> {
        let changes = self.plan.changes.iter();
        (changes.map(|change| (change.address.clone(), change.id.clone()))).collect()
    }

    pub fn undecided_volumes(&self) -> BTreeSet<String> {
        let volumes = self.inventory.all::<Swept<Volume>>();
        let undecided = volumes.filter(|volume| volume.spec.awaits_decision());
        undecided.map(|volume| volume.id).collect()
    }
}

/// AWS must be readable. The cluster need not be, unless all that the environment owns is in it.
pub(super) async fn look(session: &Session, record: Option<&Record>) -> Result<Reading> {
    let observer = session.observe(record, true).await;
    let (pass, inventory) = (observer.pass().clone(), observer.inventory);
    // Only a search without a record reads these unasked, and an older policy does not allow it.
    let (unsearched, unread): (Vec<_>, Vec<_>) = (session.unread(&inventory).into_iter())
        .partition(|unread| {
            let mut faults = inventory
                .unread()
                .filter(|(kind, _)| unread.kinds.contains(kind));
            pass.must_search()
                && faults.all(|(kind, fault)| {
                    (dns::KINDS.contains(&kind) || kind == FlowLog::NAME)
                        && fault.class == Class::Denied
                })
        });
    let (tolerated, fatal): (Vec<_>, Vec<_>) = unread.into_iter().partition(|unread| {
        unread.is_in_cluster && session.host.is_none() && !session.cluster.is_existing()
    });
    Error::unless_empty(fatal.iter().map(Unread::finding))?;
    let memory = record.map(|record| record.memory.clone());
    if session.cluster.is_existing() {
        guards::no_own_cluster(session.env(), &session.cluster, &inventory)?;
        let memory = memory.unwrap_or_default();
        let mut planning = Box::pin(removal::plan(session, inventory, pass, &memory)).await?;
        (planning.document.warnings).extend(unsearched.iter().map(Unread::finding));
        return Ok(Reading {
            inventory: planning.inventory,
            pass: planning.pass,
            plan: planning.plan,
            warnings: planning.document.warnings,
            blockers: planning.document.blockers,
        });
    }
    let mut plan = Plan::teardown(&inventory, &memory.unwrap_or_default());
    // Without a record only the file says that it is a preview, which has only roles and DNS in AWS.
    let is_in_aws = |address: &Address| {
        address.kind() != Object::NAME
            && !dns::KINDS.contains(&address.kind())
            && !address.as_str().starts_with("role/service-account/")
    };
    if let (Some(host), None) = (&session.host, record)
        && plan.changes.iter().any(|change| is_in_aws(&change.address))
    {
        return Err(not_a_preview(&session.env().name, host, None));
    }
    let has_only_apps =
        !plan.changes.is_empty() && !plan.changes.iter().any(|one| is_in_aws(&one.address));
    if record.is_none() && session.host.is_none() && has_only_apps {
        let why = "it has no record and no cluster of its own, so any objects on another's cluster were not looked for; run `eksup down` with its file";
        plan.kept.push(Remark::new(&unsearched_objects(), why));
    }
    let warnings = tolerated.iter().map(|unread| {
        Finding::new(
            unread.finding().message,
            "its load balancers are found by their tags instead",
        )
    });
    Ok(Reading {
        warnings: warnings
            .chain(unsearched.iter().map(Unread::finding))
            .collect(),
        inventory,
        pass,
        plan,
        blockers: Vec::new(),
    })
}

pub(super) fn unsearched_objects() -> Address {
    Address::new(Object::NAME, "*")
}
