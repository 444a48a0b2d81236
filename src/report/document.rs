//! A plan as it is shown, in any format. Its JSON form is a contract.

use eksup_engine::{Action, Address, Change, Hazard, Plan, Remark};
use eksup_model::Environment;
use eksup_model::attribution::Attribution;
use eksup_model::audit::Alert;
use eksup_model::cost::Cost;
use eksup_model::stack::Finding;
use jiff::Timestamp;
use serde::Serialize;

use crate::base::error::about;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanDocument {
    pub environment: Environment,
    pub changes: Vec<Change>,
    /// Drift in what is another's, which `up` leaves.
    pub alerts: Vec<Alert>,
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub notes: Vec<String>,
    pub unready: Vec<Remark>,
    pub kept: Vec<Remark>,
    /// What an auditor may not read, and so compared only in part.
    pub uncompared: Vec<Remark>,
    pub unknown: Vec<Unread>,
    pub expires_at: Option<Timestamp>,
    /// Only a plan for `up` has one.
    pub cost: Option<Cost>,
    /// Only a drift check has one: who made each change, and each alert.
    pub attribution: Option<Vec<Attribution>>,
    /// What exists and needs no change, for the picture.
    #[serde(skip)]
    pub unchanged: Vec<Address>,
    #[serde(skip)]
    pub is_teardown: bool,
}

/// A part of the environment that could not be read.
#[derive(Clone, Debug, Serialize)]
pub struct Unread {
    pub kinds: Vec<&'static str>,
    #[serde(flatten)]
    pub cause: Finding,
    #[serde(skip)]
    pub is_in_cluster: bool,
}

impl Unread {
    pub fn finding(&self) -> Finding {
        let what = if self.is_in_cluster {
            "the cluster".to_owned()
        } else {
            self.kinds.join(", ")
        };
        about(format!("could not read {what}"), self.cause.clone())
    }
}

impl PlanDocument {
    /// For a denied read. Its hint names the action, which is denied for many resources alike.
    pub fn warn_once(&mut self, warning: Finding) {
        if self.warnings.iter().all(|one| one.hint != warning.hint) {
            self.warnings.push(warning);
        }
    }

    pub fn new(env: &Environment, unknown: Vec<Unread>) -> Self {
        Self {
            environment: env.clone(),
            changes: Vec::new(),
            alerts: Vec::new(),
            blockers: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            unready: Vec::new(),
            kept: Vec::new(),
            uncompared: Vec::new(),
            unknown,
            expires_at: None,
            cost: None,
            attribution: None,
            unchanged: Vec::new(),
            is_teardown: false,
        }
    }

    pub fn include(&mut self, plan: &Plan) {
        let refusal = |refusal: &Remark| {
            Finding::new(format!("{}: {}", refusal.address, refusal.message), "")
        };
        self.is_teardown = plan.is_teardown;
        self.changes.extend(plan.changes.iter().cloned());
        self.blockers.splice(..0, plan.refusals.iter().map(refusal));
        self.unready.extend(plan.unready.iter().cloned());
        self.kept.extend(plan.kept.iter().cloned());
    }

    pub fn has_drift(&self) -> bool {
        !self.changes.is_empty() || !self.alerts.is_empty()
    }

    /// Every reason that this plan cannot run.
    pub fn problems(&self) -> Vec<Finding> {
        self.unknown
            .iter()
            .map(Unread::finding)
            .chain(self.blockers.iter().cloned())
            .collect()
    }

    /// What can hurt, the worst first.
    pub fn hazards(&self) -> Vec<(&Address, &Hazard)> {
        let each = self.changes.iter().flat_map(|change| {
            change
                .hazards
                .iter()
                .map(|hazard| (&change.address, hazard))
        });
        let mut hazards: Vec<_> = each.collect();
        hazards.sort_by_key(|(_, hazard)| hazard.risk);
        hazards
    }

    /// Such as `3 to create, 1 to delete`.
    pub fn tally(&self) -> String {
        use Action::{Adopt, Create, Delete, Release, Replace, Update};
        let parts = [Create, Adopt, Update, Replace, Release, Delete].map(|action| {
            let count = (self.changes.iter().filter(|one| one.action == action)).count();
            (count > 0).then(|| format!("{count} to {}", verb(action)))
        });
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn widening(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| widens_access(change))
    }

    /// The headline of a drift check.
    pub fn drift_verdict(&self) -> String {
        let widening = self.widening().count();
        match (self.changes.len() + self.alerts.len(), widening) {
            (0, _) if self.problems().is_empty() => "No drift".to_owned(),
            (0, _) => "Unknown: not everything could be checked".to_owned(),
            (count, 0) => format!("Drift in {count} resource(s)"),
            (count, _) => {
                format!("Drift in {count} resource(s), of which {widening} widen(s) access")
            }
        }
    }
}

pub fn widens_access(change: &Change) -> bool {
    change.fields.iter().any(|field| field.widens_access)
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Adopt => "adopt",
        Action::Update => "update",
        Action::Release => "release",
        Action::Replace => "replace",
        Action::Delete => "delete",
    }
}

pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::Create => "+",
        Action::Adopt => "<-",
        Action::Update => "~",
        Action::Release => "->",
        Action::Replace => "-/+",
        Action::Delete => "-",
    }
}

/// What a planned action says about the resource, in a drift check.
pub fn drift_word(action: Action) -> &'static str {
    match action {
        Action::Create => "missing",
        Action::Update | Action::Replace => "changed",
        Action::Adopt => "not managed yet",
        Action::Release | Action::Delete => "not in the file",
    }
}
