//! What `list` shows. Its JSON form is a contract.

use std::time::Duration;

use eksup_aws::LockHolder;
use eksup_model::Environment;
use eksup_model::cost::Cost;
use eksup_model::stack::Finding;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{cost, shapes, table};
use crate::base::time::human;

const HEADINGS: [&str; 8] = [
    "NAME",
    "REGION",
    "STATE",
    "VERSION",
    "AGE",
    "EXPIRES",
    "COST/HOUR",
    "NOTES",
];

#[derive(Serialize)]
pub struct Listing {
    pub environments: Vec<Entry>,
    pub errors: Vec<Finding>,
    /// The account and regions that were read, in words.
    #[serde(skip)]
    pub scope: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub env: Environment,
    pub state: &'static str,
    pub cluster_version: Option<String>,
    pub created_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub protect: bool,
    pub project: Option<String>,
    pub host: Option<String>,
    /// The cluster that it uses without managing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing_cluster: Option<String>,
    #[serde(serialize_with = "as_holder")]
    pub locked_by: Option<LockHolder>,
    pub cost: Option<Cost>,
    /// What a `down` kept because it could not read their claims.
    pub kept_volumes: Vec<String>,
}

fn as_holder<S: Serializer>(holder: &Option<LockHolder>, serializer: S) -> Result<S::Ok, S::Error> {
    holder.as_ref().map(shapes::holder).serialize(serializer)
}

impl Listing {
    pub fn text(&self) -> Option<String> {
        if self.environments.is_empty() {
            let none = format!("There are no environments in {}.", self.scope);
            return self.errors.is_empty().then_some(none);
        }
        let mut rows = vec![HEADINGS.map(String::from).to_vec()];
        rows.extend(self.environments.iter().map(Entry::row));
        let table = table::align(&rows, "");
        let source = (self.environments.iter()).find_map(|one| one.cost.as_ref()?.estimated_from);
        Some(match source {
            Some(source) => format!("{table}\n\n~ is an estimate from {source}."),
            None => table,
        })
    }
}

impl Entry {
    fn row(&self) -> Vec<String> {
        let now = Timestamp::now();
        let expiry = self
            .expires_at
            .map(|at| match Duration::try_from(at.duration_since(now)) {
                Ok(left) => format!("in {}", human(left)),
                Err(_) => "expired".to_owned(),
            });
        let age = self
            .created_at
            .map(|at| human(now.duration_since(at).try_into().unwrap_or_default()));
        let notes = [
            self.host.as_ref().map(|host| format!("preview on {host}")),
            (self.existing_cluster.as_ref())
                .filter(|_| self.host.is_none())
                .map(|name| match self.cluster_version {
                    Some(_) => format!("on the existing cluster {name}"),
                    None => format!("on the existing cluster {name}, which was not found"),
                }),
            self.protect.then(|| "protected".to_owned()),
            self.locked_by
                .as_ref()
                .map(|holder| format!("locked by `eksup {}`", holder.command)),
            self.project
                .as_ref()
                .map(|project| format!("project {project}")),
            (!self.kept_volumes.is_empty()).then(|| {
                format!(
                    "{} volume(s) kept for `down --delete-volumes`",
                    self.kept_volumes.len()
                )
            }),
        ];
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
        vec![
            self.env.name.clone(),
            self.env.region.clone(),
            self.state.to_owned(),
            or_dash(self.cluster_version.clone()),
            or_dash(age),
            or_dash(expiry),
            self.cost
                .as_ref()
                .map_or_else(|| "unknown".to_owned(), cost::cell),
            notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    }
}
