use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{FieldChange, Fields, Hazard, Kind, Risk, Stage};
use serde::Serialize;

use crate::kinds::{Policy, Registered, Section};
use crate::stages;

/// The entries that eksup keeps in the aws-auth `ConfigMap`, among those of nodes and of others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AwsAuth {
    /// By ARN. A role's is written without its path, which is the only form that matches.
    pub roles: BTreeMap<String, Mapping>,
    pub users: BTreeMap<String, Mapping>,
    pub accounts: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Mapping {
    pub username: String,
    pub groups: BTreeSet<String>,
}

impl AwsAuth {
    pub const KEY: &str = "main";

    /// The field of the `ConfigMap` that holds `roles`, `users` or `accounts`.
    pub fn field_of(list: &str) -> FieldChange {
        let key = match list {
            "roles" => "mapRoles",
            "users" => "mapUsers",
            _ => "mapAccounts",
        };
        FieldChange {
            path: format!("data.{key}"),
            ..FieldChange::default()
        }
    }

    /// Each principal or account that has less in `next` than here.
    pub fn losers<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = &'a String> {
        let mappings = self.roles.iter().chain(&self.users);
        let losers = mappings.filter(|(arn, now)| {
            let then = next.roles.get(*arn).or_else(|| next.users.get(*arn));
            then.is_none_or(|then| {
                then.username != now.username || !then.groups.is_superset(&now.groups)
            })
        });
        losers
            .map(|(arn, _)| arn)
            .chain(self.accounts.difference(&next.accounts))
    }
}

impl Kind for AwsAuth {
    const NAME: &'static str = "aws-auth";
    const STAGE: &'static Stage = &stages::ACCESS;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        fields.map("roles", &self.roles).grants();
        fields.map("users", &self.users).grants();
        fields.set("accounts", &self.accounts).grants();
    }

    fn summary(&self) -> String {
        let names = self
            .roles
            .values()
            .chain(self.users.values())
            .map(|mapping| &mapping.username);
        names
            .chain(&self.accounts)
            .cloned()
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn predict(&self) {}

    fn hazards(&self, after: Option<&Self>, _: &[FieldChange]) -> Vec<Hazard> {
        let none = Self::default();
        let losers = self.losers(after.unwrap_or(&none));
        losers
            .map(|loser| {
                Hazard::new(
                    Risk::AccessLoss,
                    format!("{loser} loses access that aws-auth gave it"),
                )
            })
            .collect()
    }

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for AwsAuth {
    const SECTION: Section = Section::Cluster;

    fn permissions(_policy: &mut Policy<'_>) {}
}
