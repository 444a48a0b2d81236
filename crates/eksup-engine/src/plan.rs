//! The planner: a pure function from what is wanted and what exists to what must change.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::change::effect_of;
use crate::erased::{Spec, spec_as};
use crate::graph::Node;
use crate::{
    Action, Address, Cause, Change, Effect, FieldChange, Graph, Inventory, Kind, LastApplied, Live,
    Memory, Replacement, Resource, Status, Values, duplicates,
};

/// Something that a plan says about a resource, other than a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub address: Address,
    pub message: String,
}

impl Remark {
    pub fn new(address: &Address, message: impl Into<String>) -> Self {
        Self {
            address: address.clone(),
            message: message.into(),
        }
    }
}

/// When a value that comes from a resource is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    #[default]
    Now,
    AfterApply,
}

/// What the executor may do for one node.
#[derive(Clone)]
pub(crate) struct Intent {
    pub address: Address,
    pub wanted: Spec,
    pub live: Option<Resource>,
    /// Every resource at the address, so that a create can tell its own from them.
    pub duplicate_ids: Vec<String>,
    pub action: Option<Action>,
    /// The fields that an update was shown to change.
    pub paths: Vec<String>,
    pub last_applied: LastApplied,
    /// Nothing is known of it, so nothing may be done to it.
    pub is_unread: bool,
    pub inputs: Known,
    pub output: Known,
    /// Changes that the kind's own comparison cannot see, and that are written all the same.
    pub revised: Vec<FieldChange>,
}

/// A wanted resource, with what is at its address and what the plan does to it.
pub struct Planned<'a, K: Kind> {
    pub address: &'a Address,
    pub wanted: &'a K,
    /// Until its inputs are known, `wanted` holds placeholders, which no API can judge.
    pub inputs: Known,
    pub live: Option<Live<K>>,
    pub action: Option<Action>,
}

#[derive(Clone, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// Changes that are never made. A plan that has any must not run.
    pub refusals: Vec<Remark>,
    /// Resources that need no change, but are not ready.
    pub unready: Vec<Remark>,
    /// Resources that are no longer wanted, and stay all the same.
    pub kept: Vec<Remark>,
    /// What to record before the first write.
    pub memory: Memory,
    pub(crate) values: Values,
    pub(crate) intents: Vec<Intent>,
    pub(crate) doomed: Vec<Resource>,
    pub(crate) released: Vec<Resource>,
    pub(crate) preconditions: Vec<(Address, Spec)>,
    pub(crate) last_step: Option<(Address, Spec)>,
    pub is_teardown: bool,
    /// Some kind could not be read, so more may exist than the plan deletes.
    pub(crate) is_partial: bool,
}

impl Plan {
    /// What makes `inventory` match `graph`.
    pub fn converge(graph: &Graph, inventory: &Inventory, memory: &Memory) -> Self {
        let mut plan = Self {
            memory: memory.clone(),
            values: graph.predicted.clone(),
            is_partial: inventory.unread().next().is_some(),
            ..Self::default()
        };
        plan.memory.footprint.merge(&graph.footprint());
        let repeated = graph.repeated().iter();
        plan.refusals
            .extend(repeated.map(|address| Remark::new(address, "is declared more than once")));

        let mut surplus = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let wanted = node.resolve(&plan.values);
            let last_applied = memory.last_applied(&node.address);
            let duplicates = inventory.at(&node.address);
            let live = duplicates::keeper(duplicates, &wanted, &last_applied, inventory);
            let read = node.edges.iter().filter(|(_, edge)| edge.carries_value);
            let mut read = read.map(|(input, _)| &plan.intents[*input]);
            let mut intent = Intent {
                address: node.address.clone(),
                revised: Vec::new(),
                wanted,
                live: live.cloned(),
                duplicate_ids: duplicates
                    .iter()
                    .map(|duplicate| duplicate.id.clone())
                    .collect(),
                action: None,
                paths: Vec::new(),
                last_applied,
                inputs: (read.clone().map(|input| input.output).max()).unwrap_or_default(),
                output: Known::AfterApply,
                is_unread: inventory.is_unread(node.address.kind())
                    || read.any(|input| input.is_unread),
            };
            if node.is_check {
                plan.values.0[index] = intent.wanted.predict();
            } else if !intent.is_unread {
                let is_adopted = inventory.adoptable.contains(&node.address);
                plan.decide(index, node, &mut intent, is_adopted);
                surplus.extend(
                    duplicates
                        .iter()
                        .filter(|duplicate| live.is_some_and(|live| live.id != duplicate.id)),
                );
            }
            plan.intents.push(intent);
        }

        for duplicate in surplus {
            plan.doom(duplicate, Some(Cause::Duplicate));
        }
        // What only an earlier graph would have adopted is still another's.
        let is_orphan =
            |address| !graph.contains(address) && !inventory.adoptable.contains(address);
        for orphan in inventory.resources().filter(|one| is_orphan(&one.address)) {
            plan.doom(orphan, None);
        }
        plan
    }

    /// What removes all of `inventory`.
    pub fn teardown(inventory: &Inventory, memory: &Memory) -> Self {
        let mut plan = Self {
            memory: memory.clone(),
            is_teardown: true,
            ..Self::default()
        };
        for resource in inventory
            .resources()
            .filter(|resource| !resource.spec.is_contained())
        {
            plan.doom(resource, None);
        }
        plan
    }

    /// What lets go of `resources`, and does nothing else.
    pub fn releasing(resources: &[Resource], memory: &Memory) -> Self {
        let change = |resource: &Resource| Change {
            id: Some(resource.id.clone()),
            summary: resource.summary(),
            ..Change::new(resource.address.clone(), Action::Release)
        };
        Self {
            changes: resources.iter().map(change).collect(),
            memory: memory.clone(),
            released: resources.to_vec(),
            ..Self::default()
        }
    }

    /// Every wanted resource of one kind, with its inputs as far as they are known.
    pub fn wanted<K: Kind>(&self) -> impl Iterator<Item = Planned<'_, K>> {
        let of_kind = (self.intents.iter()).filter(|intent| intent.address.kind() == K::NAME);
        of_kind.map(|intent| Planned {
            address: &intent.address,
            wanted: spec_as(&intent.wanted),
            inputs: intent.inputs,
            live: intent.live.as_ref().map(Resource::typed),
            action: intent.action,
        })
    }

    /// The resources of one kind that it deletes. Those that it replaces are among the `wanted`.
    pub fn doomed<K: Kind>(&self) -> impl Iterator<Item = Live<K>> {
        let of_kind = (self.doomed.iter()).filter(|one| one.address.kind() == K::NAME);
        of_kind.map(Resource::typed)
    }

    /// The change at an address, other than the deletion of a duplicate.
    pub fn change_mut(&mut self, address: &Address) -> Option<&mut Change> {
        let is_meant = |change: &&mut Change| {
            change.address == *address && change.cause != Some(Cause::Duplicate)
        };
        self.changes.iter_mut().find(is_meant)
    }

    /// Adds a check that must pass before anything of the check's stage is deleted.
    pub fn require<K: Kind>(&mut self, key: &str, check: K) {
        self.preconditions
            .push((Address::new(K::NAME, key), Arc::new(check)));
    }

    /// Adds a check that is prepared and awaited once all else is done, the deletions too.
    pub fn finish_with<K: Kind>(&mut self, key: &str, check: K) {
        self.last_step = Some((Address::new(K::NAME, key), Arc::new(check)));
    }

    /// Lets go of a resource that it would have deleted.
    pub fn release(&mut self, address: &Address, why: String) {
        let Some(index) = self.doomed.iter().position(|one| one.address == *address) else {
            return;
        };
        self.released.push(self.doomed.remove(index));
        if let Some(change) = self.change_mut(address) {
            (change.action, change.cause) = (Action::Release, Some(Cause::InUse(why)));
            change.hazards.clear();
        }
    }

    /// Leaves a resource that it would have deleted as it is, and still ours.
    pub fn keep(&mut self, address: &Address, why: String) {
        self.doomed.retain(|one| one.address != *address);
        self.changes.retain(|change| change.address != *address);
        self.kept.push(Remark::new(address, why));
    }

    /// Sets the changes of a resource that exists, where whatever holds it knows better than its
    /// kind's comparison. They are written once, even if that comparison sees none of them.
    pub fn revise(&mut self, address: &Address, fields: Vec<FieldChange>) {
        let Some(intent) = self.intents.iter_mut().find(|one| one.address == *address) else {
            return;
        };
        let Some(live) = intent.live.as_ref().filter(|live| !live.status.is_lost()) else {
            return;
        };
        let wanted = &intent.wanted;
        intent.action = match effect_of(&fields) {
            _ if intent.action == Some(Action::Adopt) => intent.action,
            Some(Effect::Replace) => Some(Action::Replace),
            Some(Effect::Update | Effect::Refuse) => Some(Action::Update),
            None => None,
        };
        intent.paths = fields.iter().map(|field| field.path.clone()).collect();
        intent.revised.clone_from(&fields);
        let revised = intent.action.map(|action| Change {
            id: Some(live.id.clone()),
            summary: wanted.summary(),
            hazards: live.spec.hazards(Some(wanted), &fields),
            fields: fields.clone(),
            ..Change::new(address.clone(), action)
        });
        let is_own = |change: &Change| change.address == *address && change.cause.is_none();
        let is_removal = |change: &Change| change.action == Action::Delete;
        let place = (self.changes.iter().position(is_own))
            .or_else(|| self.changes.iter().position(is_removal))
            .unwrap_or(self.changes.len());
        self.changes.retain(|change| !is_own(change));
        self.changes.splice(place..place, revised);
        self.refusals.retain(|refusal| refusal.address != *address);
        self.refuse(address, &fields, Effect::Refuse);
    }

    /// How long it usually takes: its longest chain of steps, and then its slowest deletion.
    pub fn usual_duration(&self, graph: &Graph) -> Duration {
        let mut ends: Vec<Duration> = Vec::new();
        for (node, intent) in graph.nodes.iter().zip(&self.intents) {
            let start = node.edges.keys().map(|input| ends[*input]).max();
            let usual = intent.wanted.usual();
            let own = match intent.action {
                Some(Action::Create) => usual.create,
                Some(Action::Adopt | Action::Update) => usual.update,
                Some(Action::Replace) => usual.create + usual.delete,
                Some(Action::Release | Action::Delete) | None => Duration::ZERO,
            };
            ends.push(start.unwrap_or_default() + own);
        }
        let deletions = self.doomed.iter().map(|doomed| doomed.spec.usual().delete);
        ends.into_iter().max().unwrap_or_default() + deletions.max().unwrap_or_default()
    }

    fn decide(&mut self, index: usize, node: &Node, intent: &mut Intent, is_adopted: bool) {
        let wanted = &intent.wanted;
        self.memory
            .anticipate(&node.address, wanted.all_fields().last_applied());
        let mut change = Change {
            summary: wanted.summary(),
            ..Change::new(node.address.clone(), Action::Create)
        };
        let mut predicted = Some(wanted.predict());
        let live = intent
            .live
            .as_ref()
            .filter(|live| live.status != Status::Deleting);
        match live {
            None => {
                change.fields = wanted.all_fields().creation();
                change.cause = intent.live.as_ref().map(|_| Cause::BeingDeleted);
            }
            Some(live) => {
                change.id = Some(live.id.clone());
                change.fields = wanted.diff(&live.spec, &intent.last_applied);
                match (&live.status, effect_of(&change.fields)) {
                    // Adopting never deletes.
                    _ if is_adopted => {
                        change.action = Action::Adopt;
                        predicted = wanted.predict_update(&live.output, &change.fields);
                        self.refuse(&node.address, &change.fields, Effect::Replace);
                    }
                    (Status::Failed(why), _) => {
                        change.action = Action::Replace;
                        change.cause = Some(Cause::Failed(why.clone()));
                    }
                    (_, Some(Effect::Replace)) => change.action = Action::Replace,
                    (_, Some(Effect::Update | Effect::Refuse)) => {
                        change.action = Action::Update;
                        predicted = wanted.predict_update(&live.output, &change.fields);
                        self.refuse(&node.address, &change.fields, Effect::Refuse);
                    }
                    (status, None) => {
                        self.unready.extend(
                            status
                                .problem()
                                .map(|text| Remark::new(&node.address, text)),
                        );
                        (self.values.0[index], intent.output) = (live.output.clone(), Known::Now);
                        // An edit to the value that was already there counts as applied.
                        self.memory
                            .remember(&node.address, wanted.all_fields().last_applied());
                        return;
                    }
                }
            }
        }
        if let Some(live) = live {
            change.hazards = live.spec.hazards(Some(wanted), &change.fields);
        }
        if let Some(output) = predicted {
            self.values.0[index] = output;
        } else if let Some(live) = live {
            (self.values.0[index], intent.output) = (live.output.clone(), Known::Now);
        }
        intent.action = Some(change.action);
        intent.paths = change
            .fields
            .iter()
            .map(|field| field.path.clone())
            .collect();
        self.changes.push(change);
    }

    fn refuse(&mut self, address: &Address, fields: &[FieldChange], least: Effect) {
        for field in fields.iter().filter(|field| field.effect >= least) {
            let reason = field.reason.as_deref().unwrap_or("it is fixed at creation");
            let FieldChange {
                path,
                before,
                after,
                ..
            } = field;
            let message = format!("{path} cannot change from {before} to {after}: {reason}");
            self.refusals.push(Remark::new(address, message));
        }
    }

    fn doom(&mut self, resource: &Resource, cause: Option<Cause>) {
        if let Some(why) = resource.spec.kept() {
            self.kept.push(Remark::new(&resource.address, why));
            return;
        }
        let refusal = resource
            .spec
            .refuses_deletion()
            .filter(|_| !resource.status.is_lost());
        self.refusals
            .extend(refusal.map(|why| Remark::new(&resource.address, why)));
        self.changes.push(Change {
            id: Some(resource.id.clone()),
            summary: resource.summary(),
            cause,
            hazards: resource.spec.hazards(None, &[]),
            ..Change::new(resource.address.clone(), Action::Delete)
        });
        self.doomed.push(resource.clone());
    }
}

impl Intent {
    /// Whether the live resource serves on until its successor and everything else are ready.
    pub fn keeps_old_until_the_end(&self) -> bool {
        self.wanted.replacement() == Replacement::CreateFirst
            && self
                .live
                .as_ref()
                .is_some_and(|live| !live.status.is_lost())
    }
}
