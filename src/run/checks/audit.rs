//! Dangers that others have added.

use eksup_config::Config;
use eksup_engine::{Class, Fault};
use eksup_model::audit::{self, AdminSubjects, Alert, Entry};

use crate::base::error::{Result, unchecked};
use crate::run::planning::Planning;
use crate::run::session::Session;

/// An alert, or a part that could not be checked and why.
type Found = std::result::Result<Alert, (&'static str, Fault)>;

pub async fn check(session: &Session, config: &Config, planning: &mut Planning) -> Result<()> {
    let mut was_checked = planning.is_all_read();
    // Who may use another's cluster is for its owner to check.
    if config.has_own_cluster() {
        let (aws, pass) = (&session.aws, &planning.pass);
        let (admins, openings, keys) = tokio::join!(
            Box::pin(admins(session, planning)),
            aws.pace().retry(|| Box::pin(aws.opening_alerts(pass))),
            Box::pin(aws.key_alerts(&planning.inventory))
        );
        let keys = keys.into_iter();
        let keys = keys.map(|found| found.map_err(|fault| ("an existing KMS key", fault)));
        let openings = each("the primary security group's rules", openings);
        for found in admins.into_iter().chain(openings).chain(keys) {
            match found {
                Ok(alert) => planning.document.alerts.push(alert),
                // What kept a kind from being read fails the command already, and is told once.
                Err((subject, fault))
                    if fault.class == Class::Denied || !planning.is_all_read() =>
                {
                    was_checked = false;
                    let is_told = (planning.document.unknown.iter())
                        .any(|one| one.cause.message == fault.message);
                    let warning = (!is_told).then(|| unchecked(subject, &fault));
                    planning.document.warnings.extend(warning);
                }
                Err((_, fault)) => return Err(fault.into()),
            }
        }
    }
    let document = &mut planning.document;
    let notes = audit::accept(&mut document.alerts, &config.drift.ignore, was_checked);
    document.notes.extend(notes);
    Ok(())
}

async fn admins(session: &Session, planning: &Planning) -> Vec<Found> {
    let (aws, env, pass) = (&session.aws, session.env(), &planning.pass);
    let is_explained =
        |arn: &str| audit::is_explained(arn, env, &planning.inventory, &planning.plan);
    let read = aws.pace().retry(|| async {
        tokio::try_join!(
            Box::pin(aws.other_access_entries(pass, is_explained)),
            Box::pin(aws.untagged_cluster_since(pass))
        )
    });
    let (entries, untagged_since) = match read.await {
        Ok(read) => read,
        Err(fault) => return vec![Err(("others' access entries", fault))],
    };
    let (mut subjects, mut found) = (AdminSubjects::default(), Vec::new());
    let is_readable = !planning.is_cluster_unread();
    if is_readable && entries.iter().any(Entry::may_be_admin_by_rbac) {
        match aws.pace().retry(|| session.kube.admin_subjects()).await {
            Ok(read) => subjects = read,
            // A file without Kubernetes objects needs no way to the cluster, so none is no failure.
            Err(fault) => {
                let fault = fault.with_class(Class::Denied);
                found.push(Err(("which Kubernetes groups are admins", fault)));
            }
        }
    }
    let alerts = audit::unexplained_admins(env, &entries, &subjects, untagged_since);
    found.extend(alerts.into_iter().map(Ok));
    found
}

fn each(subject: &'static str, read: eksup_engine::Result<Vec<Alert>>) -> Vec<Found> {
    match read {
        Ok(alerts) => alerts.into_iter().map(Ok).collect(),
        Err(fault) => vec![Err((subject, fault))],
    }
}
