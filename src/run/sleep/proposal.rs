//! What going to sleep would change, and all that waking must then restore.

use std::collections::BTreeSet;
use std::sync::Arc;

use eksup_aws::{Aws, StoredRecord};
use eksup_engine::{Action, Address, Change, Hazard, Kind, Live, Pass, Provider, Purpose, Risk};
use eksup_model::kinds::compute::{AutoScalingGroup, FargateProfile, NodeGroup};
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::kube::Object;
use eksup_model::kinds::swept::{Instance, Swept};
use eksup_model::record::{Record, State};
use eksup_model::sleep::{FoundPod, FoundWorkloads, Phase, SavedGroup, Sleep};
use eksup_model::stack::Finding;
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::base::error::{Error, Result, about, finding_of};
use crate::report::document::PlanDocument;
use crate::run::target::Target;

/// More pods than this say nothing new.
const MOST_NAMED: usize = 5;

pub struct Proposal {
    stored: StoredRecord,
    record: Record,
    pub sleep: Sleep,
    /// No earlier run has stopped anything.
    pub is_first: bool,
    pub document: PlanDocument,
}

impl Proposal {
    pub async fn of(target: &Target, stored: StoredRecord) -> Result<Self> {
        let (aws, kube) = (&target.session.aws, &target.session.kube);
        let record = sleeper(target, &stored).await?;
        let pass = Pass::new(Purpose::Recorded, Arc::new(record.memory.footprint.clone()));
        let mut proposal = Self {
            sleep: (record.sleep.clone()).unwrap_or_else(|| Sleep::new(Timestamp::now())),
            is_first: record.sleep.is_none(),
            document: PlanDocument::new(aws.env(), Vec::new()),
            stored,
            record,
        };
        Box::pin(proposal.check_protection(target)).await?;
        let in_cluster = || async {
            tokio::try_join!(
                kube.found_workloads(),
                kube.placed_pods(),
                kube.auto_mode_claims()
            )
        };
        let in_cluster = Box::pin(aws.pace().retry(in_cluster)).await;
        let instances = Box::pin(aws.pace().retry(|| aws.karpenter_instances())).await?;
        let zones = match &in_cluster {
            Ok((workloads, pods, claims)) => {
                proposal.add_workloads(workloads, pods);
                let claims = claims
                    .iter()
                    .map(|one| Address::new(Object::NAME, &one.key()));
                let instances =
                    (instances.iter()).map(|one| Address::new(Swept::<Instance>::NAME, &one.id));
                let ended = claims
                    .chain(instances)
                    .map(|one| Change::new(one, Action::Delete));
                proposal.document.changes.extend(ended);
                Some(workloads.volume_zones())
            }
            Err(fault) => {
                let cause = about("could not read the cluster", finding_of(fault));
                let needs_it =
                    !instances.is_empty() || Box::pin(has_serverless(aws, &pass)).await?;
                proposal.go_without_cluster(cause, needs_it);
                None
            }
        };
        Box::pin(proposal.add_groups(aws, &pass, zones.as_ref())).await?;
        proposal.add_state_change();
        Ok(proposal)
    }

    /// Writes even what is unchanged, so that another run's plan is seen to be stale.
    pub async fn save(&mut self, aws: &Aws, phase: Phase) -> Result<()> {
        self.sleep.phase = phase;
        self.record.sleep = Some(self.sleep.clone());
        Ok(aws.announce_writes(&mut self.stored, &self.record).await?)
    }

    /// A preview runs on this cluster, so its protection counts too.
    async fn check_protection(&mut self, target: &Target) -> Result<()> {
        let (aws, blockers) = (&target.session.aws, &mut self.document.blockers);
        let name = &aws.env().name;
        let lift =
            "remove `protect: true` from its file and run `eksup up --override-protection` first";
        if self.record.protect {
            blockers.push(Finding::new(
                format!("{name} is protected, so it does not sleep"),
                lift,
            ));
        } else if target.is_protected_by_file {
            blockers.push(Finding::new(
                format!("{name} is protected by the file, so it does not sleep"),
                "remove `protect: true` from the file",
            ));
        }
        let mut previews = aws.stored_records().await?;
        let cluster = aws.env().cluster_name();
        previews.retain(|_, stored| stored.is_preview_of(name) || stored.uses_cluster(cluster));
        for (preview, stored) in &previews {
            blockers.extend(match stored.record() {
                Ok(record) => (record.filter(|one| one.protect))
                    .map(|_| Finding::new(format!("its preview {preview} is protected"), lift)),
                Err(fault) => Some(about(
                    format!("its preview {preview} may be protected"),
                    finding_of(&fault),
                )),
            });
        }
        if !previews.is_empty() {
            let noun = if previews.values().all(|one| one.is_preview_of(name)) {
                "previews"
            } else {
                "environments"
            };
            let names = Vec::from_iter(previews.into_keys()).join(", ");
            let message = format!("these {noun} on its cluster sleep with it: {names}");
            self.document.warnings.push(Finding::new(message, ""));
        }
        Ok(())
    }

    fn add_workloads(&mut self, found: &FoundWorkloads, pods: &[FoundPod]) {
        let running = found.running();
        let changes = running
            .iter()
            .map(|(key, saved)| saved.sleeping_change(key));
        self.document.changes.extend(changes);
        self.sleep.save_workloads(found);
        self.sleep.has_cluster_access = true;
        let known: BTreeSet<_> = found.objects.iter().map(|(one, _)| one.key()).collect();
        let is_stray = |pod: &&FoundPod| {
            !pod.is_ending && pod.workload.as_ref().is_none_or(|key| !known.contains(key))
        };
        let warnings = pods.iter().filter(is_stray).take(MOST_NAMED).map(|pod| {
            let name = &pod.name;
            match (&pod.workload, pod.is_on_fargate) {
                (_, true) => Finding::new(
                    format!("the Fargate pod {name} is of no workload that eksup can stop, and goes on billing"),
                    "delete it, or stop what makes it",
                ),
                (None, false) => Finding::new(
                    format!("the pod {name} ends with its node, and has no controller to make it again"),
                    "make it again after `eksup wake`, or run it from a Deployment or a Job",
                ),
                (Some(key), false) => Finding::new(
                    format!("the pod {name} ends with its node, because eksup cannot stop {key}"),
                    "stop it yourself first, if it must end in good order",
                ),
            }
        });
        self.document.warnings.extend(warnings);
    }

    /// Node groups can be stopped from outside a private cluster. Nothing else can.
    fn go_without_cluster(&mut self, cause: Finding, needs_it: bool) {
        if needs_it || self.sleep.has_cluster_access {
            self.document.blockers.push(cause);
        } else {
            let message = format!("{}; its pods will end with their nodes", cause.message);
            self.document
                .warnings
                .push(Finding::new(message, cause.hint));
        }
    }

    async fn add_groups(
        &mut self,
        aws: &Aws,
        pass: &Pass,
        zones: Option<&BTreeSet<String>>,
    ) -> Result<()> {
        let (managed, own): (Vec<Live<NodeGroup>>, Vec<Live<AutoScalingGroup>>) = tokio::try_join!(
            aws.pace().retry(|| Provider::<NodeGroup>::list(aws, pass)),
            aws.pace()
                .retry(|| Provider::<AutoScalingGroup>::list(aws, pass))
        )?;
        let mut groups = Vec::new();
        for live in managed {
            let address = Address::new(NodeGroup::NAME, &live.key);
            groups.push((live.output.auto_scaling_group, address, Some(live.id)));
        }
        for live in own {
            let address = Address::new(AutoScalingGroup::NAME, &live.key);
            if live.spec.roll.is_some() {
                let message = format!("{address}: the last `up` did not finish with its nodes");
                (self.document.blockers).push(Finding::new(message, "run `eksup up` first"));
            }
            groups.push((live.id, address, None));
        }
        groups.retain(|(name, ..)| !name.is_empty());
        let reads = groups.iter().map(|(name, ..)| {
            aws.pace().retry(move || async move {
                tokio::try_join!(aws.group_state(name), aws.has_schedules(name))
            })
        });
        let states = try_join_all(reads).await?;
        for ((name, address, node_group), (found, has_schedules)) in groups.into_iter().zip(states)
        {
            let Some(mut found) = found else { continue };
            found.has_schedules = has_schedules;
            self.document.blockers.extend(found.obstacle(&address));
            let saved = SavedGroup::of(address, node_group, &found, zones);
            self.document.changes.extend(saved.sleeping_change());
            self.sleep.save_group(&name, saved);
        }
        Ok(())
    }

    fn add_state_change(&mut self) {
        let before = (self.record.sleep.as_ref()).map_or("awake", |sleep| sleep.phase.word());
        if before != Phase::Asleep.word() {
            let mut change = Sleep::state_change(before, Phase::Asleep.word());
            let message = "nothing on the cluster runs or serves until `eksup wake` or `eksup up`";
            change.hazards.push(Hazard::new(Risk::Outage, message));
            self.document.changes.insert(0, change);
        }
    }
}

/// The record of an environment that has compute of its own to stop and start.
pub(super) async fn sleeper(target: &Target, stored: &StoredRecord) -> Result<Record> {
    let name = &target.session.env().name;
    if let Some(host) = &target.session.host {
        return Err(Error::hinted(
            format!("{name} is a preview on {host}, and sleeps and wakes only with it"),
            format!("pass --name {host}, with its own file or none"),
        ));
    }
    if target.session.cluster.is_existing() {
        return Err(Error::hinted(
            format!(
                "{name} runs on the existing cluster {}, whose nodes eksup does not stop or start",
                target.session.cluster_name()
            ),
            "to stop its apps, set their `replicas` to 0, or run `eksup down`",
        ));
    }
    let Some(record) = stored.record()? else {
        Box::pin(target.inventory()).await?;
        let message = format!("{name} has no record, which is where a sleep is kept");
        return Err(Error::hinted(
            message,
            "run `eksup up`, which writes a new one",
        ));
    };
    crate::run::guards::not_half_forgotten(target.session.env(), Some(&record))?;
    if record.state == State::Deleting {
        let hint = "finish that with `eksup down`, or make it whole again with `eksup up`";
        return Err(Error::hinted(format!("{name} is being deleted"), hint));
    }
    Ok(record)
}

/// Whether it has compute that only Kubernetes can stop.
async fn has_serverless(aws: &Aws, pass: &Pass) -> Result<bool> {
    let profiles = || Provider::<FargateProfile>::list(aws, pass);
    let clusters = || Provider::<Cluster>::list(aws, pass);
    let (profiles, clusters) =
        tokio::try_join!(aws.pace().retry(profiles), aws.pace().retry(clusters))?;
    Ok(!profiles.is_empty() || clusters.iter().any(|one| one.spec.auto_mode.is_enabled))
}
