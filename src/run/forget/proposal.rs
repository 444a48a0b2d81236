//! What `forget` would let go of, and what stands in its way.

use std::collections::BTreeSet;
use std::path::Path;

use eksup_aws::{StoredRecord, TagCopy};
use eksup_engine::{Action, Address, Change, Class, Inventory, Kind, Observer, Plan, Purpose};
use eksup_model::forget::{Selection, is_in_cluster, is_notes, terraform};
use eksup_model::kinds::compute::{AutoScalingGroup, LaunchTemplate};
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::helm::Release;
use eksup_model::kinds::kube::Object;
use eksup_model::record::{Record, State};
use eksup_model::stack::Finding;

use super::blocks::BlocksFile;
use crate::base::error::{Error, Result};
use crate::report::document::PlanDocument;
use crate::run::removal;
use crate::run::session::Session;
use crate::run::sleep::host;
use crate::run::target::Target;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub address: Option<&'a Address>,
    pub terraform: Option<&'a Path>,
    pub skips_kubernetes: bool,
}

pub struct Proposal {
    pub stored: StoredRecord,
    pub record: Record,
    pub selection: Selection,
    pub copies: Vec<TagCopy>,
    pub blocks: Option<BlocksFile>,
    pub document: PlanDocument,
}

impl Proposal {
    pub async fn of(target: &Target, stored: StoredRecord, request: Request<'_>) -> Result<Self> {
        let session = &target.session;
        let record = Box::pin(record_of(target, &stored, request)).await?;
        let resumes = record.forgetting.is_some();
        // `down` looks for every kind, so this must too.
        let footprint = &record.memory.footprint;
        let observer = Observer::observe(
            &session.registry,
            session.aws.pace(),
            Purpose::Unrecorded,
            footprint,
        );
        let inventory = observer.await.inventory;
        let selection = match request.address {
            Some(address) => Selection::of(address, &inventory)
                .map_err(|refusal| Error::Problems(vec![refusal]))?,
            None => Selection::everything(&inventory),
        };
        let mut proposal = Self {
            stored,
            record,
            selection,
            copies: Vec::new(),
            blocks: None,
            document: PlanDocument::new(session.env(), Vec::new()),
        };
        proposal.judge_unread(session, &inventory, request);
        if let Some(address) = request.address
            && proposal.selection.resources.is_empty()
            && proposal.document.unknown.is_empty()
            && !resumes
        {
            let message = format!("{} has no resource {address}", session.env().name);
            return Err(Error::hinted(
                message,
                "`eksup status -v` lists what it has",
            ));
        }
        Box::pin(proposal.find_copies(session, &inventory, request)).await?;
        proposal.describe(target);
        match request.address {
            Some(address) => proposal.advise_on_one(address),
            None => Box::pin(proposal.advise_on_all(session, &inventory)).await?,
        }
        if let Some(path) = request.terraform {
            let (text, count) =
                terraform::import_blocks(session.env(), &proposal.selection.resources);
            proposal.blocks = BlocksFile::at(path, text, resumes)?;
            if proposal.blocks.is_some() {
                proposal.note(format!("{} gets {count} import block(s)", path.display()));
            }
            if proposal.blocks.is_some() && resumes {
                proposal.warn(
                    "the import blocks lack what an earlier run has forgotten already",
                    "",
                );
            }
        }
        Ok(proposal)
    }

    fn note(&mut self, text: impl Into<String>) {
        self.document.notes.push(text.into());
    }

    fn warn(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.document.warnings.push(Finding::new(message, hint));
    }

    /// What cannot be read would keep its marks, with no record to find it by.
    fn judge_unread(&mut self, session: &Session, inventory: &Inventory, request: Request<'_>) {
        let has_own_cluster = inventory.all::<Cluster>().next().is_some();
        for mut unread in session.unread(inventory) {
            let is_unused = |kind: &&str| !self.record.memory.footprint.0.contains_key(*kind);
            let is_denied = (inventory.unread())
                .all(|(kind, fault)| !unread.kinds.contains(&kind) || fault.class == Class::Denied);
            let is_beside_the_point = match request.address {
                Some(address) => unread.is_in_cluster != is_in_cluster(address),
                None => false,
            };
            if is_beside_the_point || (is_denied && unread.kinds.iter().all(is_unused)) {
                continue;
            }
            if unread.is_in_cluster && has_own_cluster && request.address.is_none() {
                if request.skips_kubernetes {
                    self.warn(
                        unread.finding().message,
                        "the objects in it keep eksup's labels, which then mean nothing",
                    );
                    continue;
                }
                let hint = [
                    unread.cause.hint.as_str(),
                    "to leave eksup's marks in it, pass --skip-kubernetes",
                ];
                unread.cause.hint = hint.join("; ").trim_start_matches("; ").to_owned();
            }
            self.document.unknown.push(unread);
        }
    }

    async fn find_copies(
        &mut self,
        session: &Session,
        inventory: &Inventory,
        request: Request<'_>,
    ) -> Result<()> {
        // Only a cluster of its own has nodes, and a policy for any other need not allow this read.
        if !self.record.memory.footprint.0.contains_key(Cluster::NAME) {
            return Ok(());
        }
        let aws = &session.aws;
        self.copies = aws.pace().retry(|| aws.tag_copies()).await?;
        let is_meant = |copy: &TagCopy| {
            let mut marked = self.selection.marked();
            request.address.is_none()
                || marked.any(|one| copy.address.as_ref() == Some(&one.address))
        };
        let is_copy = |copy: &TagCopy| inventory.resources().all(|one| one.id != copy.id);
        self.copies.retain(|copy| is_copy(copy) && is_meant(copy));
        Ok(())
    }

    fn describe(&mut self, target: &Target) {
        let name = &target.session.env().name;
        let marked: Vec<_> = self.selection.marked().cloned().collect();
        self.document
            .include(&Plan::releasing(&marked, &self.record.memory));
        for (resource, change) in marked.iter().zip(&mut self.document.changes) {
            if resource
                .of_kind::<Object>()
                .is_some_and(|live| is_notes(&live.spec))
            {
                "eksup's own notes on Secrets, which are removed".clone_into(&mut change.summary);
            }
        }
        self.note("only eksup's marks are removed; all of it keeps running, and is still billed");
        if !self.copies.is_empty() {
            let count = self.copies.len();
            self.note(format!(
                "{count} instance(s), volume(s) and the like lose their copies of eksup's tags"
            ));
        }
        if self.record.protect || target.is_protected_by_file {
            self.warn(
                format!("{name} is protected, and eksup cannot protect what it has forgotten"),
                "",
            );
        }
        if marked
            .iter()
            .any(|one| one.address.kind() == LaunchTemplate::NAME)
        {
            self.note("new nodes still get eksup's tags from their launch template, since changing that would replace the nodes");
        }
        if (marked.iter()).any(|one| {
            one.of_kind::<Object>()
                .is_some_and(|live| live.spec.origin().is_some())
        }) {
            self.warn(
                "the Secrets that were copied from AWS keep their values, and no longer follow it",
                "",
            );
        }
        for resource in &marked {
            if resource
                .of_kind::<AutoScalingGroup>()
                .is_some_and(|live| live.spec.roll.is_some())
            {
                let message = format!(
                    "{}: its nodes are being replaced, and only eksup knows its usual size",
                    resource.address
                );
                self.document
                    .blockers
                    .push(Finding::new(message, "finish that with `eksup up`"));
            }
            if let Some(release) = resource
                .of_kind::<Release>()
                .filter(|live| live.spec.found.status != "deployed")
            {
                let message = format!("{} is {}", resource.address, release.spec.found.status);
                self.warn(
                    message,
                    "run `eksup up` first, or mend it with Helm afterwards",
                );
            }
        }
    }

    fn advise_on_one(&mut self, address: &Address) {
        self.warn(
            format!("if the file still asks for {address}, `eksup up` will find it in its way, or make another"),
            "remove it from the file, or name it there as an existing resource",
        );
        let needed: Vec<_> = self
            .selection
            .still_needed
            .iter()
            .map(Address::as_str)
            .collect();
        if !needed.is_empty() {
            self.note(format!(
                "eksup goes on managing what it uses: {}",
                needed.join(", ")
            ));
        }
        let of_cluster = ["addon", "access-entry", "identity-provider", "pod-identity"];
        if is_in_cluster(address) || of_cluster.contains(&address.kind()) {
            self.warn(format!("{address} still goes with its cluster or its namespace, if `eksup down` deletes that"), "");
        }
    }

    async fn advise_on_all(&mut self, session: &Session, inventory: &Inventory) -> Result<()> {
        let (aws, name) = (&session.aws, &session.env().name);
        self.document.changes.push(Change {
            summary: "eksup's record, which is removed last".to_owned(),
            ..Change::new(Address::new("record", "main"), Action::Release)
        });
        if self.record.expires_at.is_some() {
            self.warn(
                format!("{name} no longer expires, so `eksup gc` will never delete it"),
                "",
            );
        }
        match self.record.state {
            State::Ready => {}
            State::Incomplete => self.warn(
                "the last `eksup up` did not finish, so parts may be missing",
                "",
            ),
            State::Deleting => self.warn(
                "`eksup down` has begun, and what it has not deleted stays",
                "",
            ),
        }
        if let Some(host) = &session.host {
            self.warn(
                format!("{name} still goes with the cluster, if {host} is taken down"),
                "",
            );
            return Ok(());
        }
        let mut previews = aws.stored_records().await?;
        previews.retain(|_, preview| preview.is_preview_of(name));
        let mut previews: BTreeSet<_> = previews.into_keys().collect();
        let is_read = inventory.unread().all(|(kind, _)| kind != Object::NAME);
        if is_read && session.cluster.is_existing() {
            previews.extend(Box::pin(removal::previews(session)).await?);
        } else if is_read && inventory.all::<Cluster>().next().is_some() {
            previews.extend(aws.pace().retry(|| session.kube.preview_names()).await?);
        }
        if !previews.is_empty() {
            self.document.blockers.push(Finding::new(
                format!(
                    "eksup could no longer reach the previews on {name}: {}",
                    Vec::from_iter(previews).join(", ")
                ),
                "run `eksup down --name PREVIEW` or `eksup forget --name PREVIEW` for each first",
            ));
        }
        Ok(())
    }
}

/// The record, if the environment is in a state to be forgotten.
async fn record_of(target: &Target, stored: &StoredRecord, request: Request<'_>) -> Result<Record> {
    let (session, name) = (&target.session, &target.session.env().name);
    let Some(record) = stored.record()? else {
        Box::pin(target.inventory()).await?;
        let message =
            format!("{name} has no record, without which some of its marks could be missed");
        return Err(Error::hinted(
            message,
            "run `eksup up`, which writes a new one",
        ));
    };
    // The whole environment covers any part of it.
    if let Some(begun) = (record.forgetting.as_ref())
        .filter(|begun| request.address.is_some() && begun.address.as_ref() != request.address)
    {
        return Err(Error::Problems(vec![begun.refusal(name)]));
    }
    // Only the record knows the sizes that a sleep has taken to zero.
    match Box::pin(host::sleep_of(session, Some(&record))).await? {
        Some(_) => Err(Error::Problems(vec![host::refusal(session)])),
        None => Ok(record),
    }
}
