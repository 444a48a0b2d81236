//! Removing an environment, and proving that it is gone.

mod reading;

use std::collections::BTreeSet;
use std::time::Duration;

use eksup_aws::StoredRecord;
use eksup_engine::{Address, Graph, Kind, Remark};
use eksup_model::kinds::dns::{self, Certificate};
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::kube::Object;
use eksup_model::record::{Record, State};
use eksup_model::stack::Finding;

use super::apply::{Applier, require_complete};
use super::checks::dependents::check_teardown;
use super::guards::not_half_forgotten;
use super::session::Session;
use super::{preview_roles, removal};
use crate::base::error::{Error, Result, about, finding_of};
use crate::base::flags::LockOptions;
use crate::report::document::PlanDocument;
use reading::{Reading, look, unsearched_objects};

/// Rounds of deleting and reading again. AWS can make a deleted resource again.
const ROUNDS: usize = 10;
/// The seconds before each reading of a round, which goes on while AWS lists what it has deleted.
const PAUSES: [u64; 5] = [0, 2, 4, 8, 16];

/// What `down` would do: a plan against an empty graph.
pub struct Teardown {
    pub stored: StoredRecord,
    record: Option<Record>,
    reading: Reading,
    pub document: PlanDocument,
    previews: Vec<String>,
    /// Others' resources stand in its way.
    pub is_occupied: bool,
}

impl Teardown {
    /// The file's `protect` counts as much as the record's.
    pub async fn plan(
        session: &Session,
        stored: StoredRecord,
        file_protects: bool,
    ) -> Result<Self> {
        let (name, mut record) = (&session.env().name, stored.record()?);
        not_half_forgotten(session.env(), record.as_ref())?;
        let mut hosted = session.aws.stored_records().await?;
        let owner = session
            .cluster
            .owner
            .as_ref()
            .filter(|owner| *owner != name);
        let host = owner.and_then(|host| hosted.get(host)?.record().ok()?);
        let users = hosted.iter().filter(|(_, one)| {
            one.uses_cluster(session.cluster_name()) && !one.is_preview_of(name)
        });
        let users: Vec<_> = users.map(|(name, _)| name.clone()).collect();
        let is_on_existing = session.cluster.is_existing();
        let recorded: BTreeSet<_> = hosted.keys().cloned().collect();
        hosted.retain(|_, preview| preview.is_preview_of(name));
        if let Some(record) = &mut record {
            include_previews_dns(record, hosted.values());
        }
        let reading = look(session, record.as_ref()).await?;
        let (plan, seen) = (&reading.plan, (&reading.inventory, &reading.pass));
        let mut document = PlanDocument::new(session.env(), Vec::new());
        document.include(plan);
        document.is_teardown = true;
        document.warnings.clone_from(&reading.warnings);
        document.blockers.extend(reading.blockers.iter().cloned());
        if record
            .as_ref()
            .is_some_and(|record| record.protected_by_adoption)
        {
            document.blockers.push(Finding::new(
                format!("{name} is protected, because its cluster was adopted"),
                "set `protect: false` in its file and run `eksup up --override-protection` first",
            ));
        } else if record.as_ref().is_some_and(|record| record.protect) {
            document.blockers.push(protected(name));
        } else if file_protects && (record.is_some() || !plan.changes.is_empty()) {
            document.blockers.push(Finding::new(
                format!("{name} is protected by the file"),
                "remove `protect: true` from the file",
            ));
        }
        // Without its controller, a preview's Ingress would never go.
        if host.is_some_and(|host| host.sleep.is_some()) {
            document.blockers.push(super::sleep::host::refusal(session));
        }
        let has_ingress = (reading.inventory.all::<Object>()).any(|live| live.spec.is("ingress"));
        if is_on_existing {
            let stays = || {
                format!(
                    "the cluster {} stays, with all that eksup did not add to it",
                    session.cluster_name()
                )
            };
            (document.notes).push(session.cluster.absence(session.env()).unwrap_or_else(stays));
        } else if let Some(host) = session.host.as_ref().filter(|_| has_ingress) {
            document.notes.push(format!(
                "the load balancer stays, as that of {host}; where only previews use it, an empty Ingress is left to keep it"
            ));
        }
        let mut is_occupied = !reading.blockers.is_empty();
        if session.host.is_none() && !is_on_existing {
            is_occupied = Box::pin(check_teardown(session, seen, plan, &mut document)).await?;
        }
        for user in users
            .iter()
            .filter(|_| plan.doomed::<Cluster>().next().is_some())
        {
            is_occupied = true;
            document.blockers.push(Finding::new(
                format!("the environment {user} runs on the cluster, which would be deleted"),
                format!("first run `eksup down --name {user}`, with its own file or none"),
            ));
        }
        let mut previews = Vec::new();
        if is_on_existing {
            let found = Box::pin(removal::previews(session)).await?.into_iter();
            previews.extend(found.filter(|name| !recorded.contains(name)));
        }
        for (name, preview) in hosted {
            let doubt = format!("its preview {name} may be protected");
            document.blockers.extend(match preview.record() {
                Ok(Some(Record {
                    forgetting: Some(begun),
                    ..
                })) => Some(begun.refusal(&name)),
                Ok(record) => record.filter(|one| one.protect).map(|_| protected(&name)),
                Err(fault) => Some(about(doubt, finding_of(&fault))),
            });
            previews.push(name);
        }
        if !previews.is_empty() {
            let message = format!(
                "these previews on its cluster go with it: {}",
                previews.join(", ")
            );
            document.warnings.push(Finding::new(message, ""));
        }
        Ok(Self {
            stored,
            record,
            reading,
            document,
            previews,
            is_occupied,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.record.is_none()
            && self.reading.plan.changes.is_empty()
            && self.stored.unjudged_volumes.is_empty()
    }

    /// The record goes last, so that `list` and `gc` see the environment for as long as any of it is left.
    /// Returns what was kept.
    pub async fn run(mut self, applier: &mut Applier<'_>) -> Result<Vec<Remark>> {
        let (context, session) = (applier.context, applier.session);
        let aws = &session.aws;
        if let Some(record) = &mut self.record {
            record.state = State::Deleting;
            aws.announce_writes(&mut self.stored, record).await?;
        }
        if session.cluster.is_existing() && !self.previews.is_empty() {
            let mut kept = Vec::new();
            for preview in std::mem::take(&mut self.previews) {
                kept.extend(Box::pin(remove_preview(applier, &preview)).await?);
            }
            self.reading = context
                .until_stopped(look(session, self.record.as_ref()))
                .await?;
            Error::unless_empty(self.reading.blockers.clone())?;
            kept.extend(Box::pin(self.remove(applier)).await?);
            return Ok(kept);
        }
        Box::pin(self.remove(applier)).await
    }

    async fn remove(mut self, applier: &mut Applier<'_>) -> Result<Vec<Remark>> {
        let (context, session) = (applier.context, applier.session);
        let aws = &session.aws;
        // Once the VPC is gone, nothing else shows that these were the cluster's.
        let noted = &self.stored.unjudged_volumes | &self.reading.undecided_volumes();
        aws.note_volumes(&mut self.stored, noted).await?;
        let mut remnants = Certificate::remnants(&self.reading.inventory);
        let kept = self.reading.plan.kept.iter();
        remnants.extend(
            kept.filter(|one| one.address == unsearched_objects())
                .cloned(),
        );
        for _ in 0..ROUNDS {
            if self.reading.plan.changes.is_empty() {
                break;
            }
            // What these are kept for is deleted by the time of the next reading.
            if session.cluster.is_existing() {
                let plan = &self.reading.plan;
                let of_objects = plan
                    .kept
                    .iter()
                    .filter(|one| one.address.kind() == Object::NAME);
                remnants.extend(of_objects.cloned().chain(removal::released(plan)));
            }
            Error::unless_empty(self.reading.blockers.clone())?;
            let outcome = applier.execute(&Graph::default(), &self.reading.plan).await;
            require_complete(context, &outcome)?;
            let deleted = self.reading.doomed();
            for pause in PAUSES.map(Duration::from_secs) {
                context.pause(context.pace.scaled(pause)).await?;
                self.reading = context
                    .until_stopped(look(session, self.record.as_ref()))
                    .await?;
                if self.reading.doomed().is_disjoint(&deleted) {
                    break;
                }
            }
        }
        let left = self.reading.plan.changes.iter().map(|change| {
            let id = change.id.as_deref().unwrap_or_default();
            Finding::new(
                format!(
                    "{} ({id}) is still there after it was deleted",
                    change.address
                ),
                "run `eksup down` again",
            )
        });
        Error::unless_empty(left)?;
        // AWS may go on listing one that the controller has just deleted.
        let mut load_balancers = Vec::new();
        for pause in PAUSES.map(Duration::from_secs) {
            context.pause(context.pace.scaled(pause)).await?;
            load_balancers = Box::pin(removal::load_balancers_left(session)).await?;
            if load_balancers.is_empty() || session.cluster.serving().is_none() {
                break;
            }
        }
        remnants.extend(load_balancers);
        for preview in &self.previews {
            let preview = aws.environment(preview);
            // Its record stays while its roles do, so that `list` and `gc` still see it.
            if let Ok(Some(record)) = preview.stored_record().await?.record() {
                let roles =
                    preview_roles::delete(context, &preview, &record.memory, &aws.env().name);
                match Box::pin(roles).await {
                    Ok(()) => {}
                    Err(Error::Stopped) => return Err(Error::Stopped),
                    Err(error) => {
                        context.view.warn_of(&error);
                        let (name, host) = (&preview.env().name, &aws.env().name);
                        let why = format!(
                            "the roles of this preview could not be deleted; run `eksup down --name {name} --on {host}`"
                        );
                        self.reading
                            .plan
                            .kept
                            .push(Remark::new(&Address::new("record", name), why));
                        continue;
                    }
                }
            }
            preview
                .delete_record(&mut preview.stored_record().await?)
                .await?;
        }
        let undecided = self.reading.undecided_volumes();
        aws.note_volumes(&mut self.stored, undecided).await?;
        aws.delete_record(&mut self.stored).await?;
        let mut kept = self.reading.plan.kept;
        for remnant in remnants {
            if !kept.contains(&remnant) {
                kept.push(remnant);
            }
        }
        Ok(kept)
    }
}

/// On an existing cluster, which stays, a preview must be taken down like any environment.
async fn remove_preview(host: &Applier<'_>, name: &str) -> Result<Vec<Remark>> {
    let (context, session) = (host.context, host.session);
    let aws = (session.aws.environment(name)).running_on(session.cluster.clone());
    let preview = Session::new(aws, Some(session.env().name.clone()));
    let mut applier = Applier::new(context, &preview, "down", LockOptions::default());
    applier.is_shared = true;
    let work = async |applier: &mut Applier<'_>| {
        applier.locker.take().await?;
        let stored = preview.aws.stored_record().await?;
        let mut teardown = context
            .until_stopped(Teardown::plan(&preview, stored, false))
            .await?;
        Error::unless_empty(teardown.document.problems())?;
        if let Some(record) = &mut teardown.record {
            record.state = State::Deleting;
            preview
                .aws
                .announce_writes(&mut teardown.stored, record)
                .await?;
        }
        Box::pin(teardown.remove(applier)).await
    };
    match applier.run(work).await.result {
        Err(error) if !matches!(error, Error::Stopped) => {
            let each = error.findings().into_iter();
            Err(Error::Problems(
                each.map(|one| about(format!("the preview {name}"), one))
                    .collect(),
            ))
        }
        result => result,
    }
}

/// A preview's objects go with the cluster, but its records and certificates must be looked for.
fn include_previews_dns<'a>(record: &mut Record, previews: impl Iterator<Item = &'a StoredRecord>) {
    for preview in previews.filter_map(|stored| stored.record().ok().flatten()) {
        let mut footprint = preview.memory.footprint;
        footprint
            .0
            .retain(|kind, _| dns::KINDS.contains(&kind.as_str()));
        record.memory.footprint.merge(&footprint);
    }
}

fn protected(name: &str) -> Finding {
    Finding::new(
        format!("{name} is protected"),
        "remove `protect: true` from its file and run `eksup up --override-protection` first",
    )
}
