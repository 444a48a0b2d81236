//! The aws-auth `ConfigMap`, which eksup shares with EKS and with anyone else who edits it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use eksup_engine::{
    Fault, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::audit::AdminSubjects;
use eksup_model::kinds::eks::{AwsAuth, Mapping};
use eksup_model::kinds::kube::{Json, Object};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use serde_json::{Value, json};

use crate::Kube;
use crate::api::Query;

/// Lists the ARNs and accounts whose entries are ours, a line each.
const OWNED_ANNOTATION: &str = "eksup/entries";
/// Each list in the `ConfigMap`, with the field that holds an entry's ARN.
const ROLES: (&str, &str) = ("mapRoles", "rolearn");
const USERS: (&str, &str) = ("mapUsers", "userarn");
const ACCOUNTS: &str = "mapAccounts";

#[async_trait]
impl Provider<AwsAuth> for Kube {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<AwsAuth>>> {
        // It goes with the cluster, and `down` must work without access to that.
        if !self.owns_cluster() || pass.purpose() == Purpose::Teardown {
            return Ok(Vec::new());
        }
        match self.api.reload(&bare()).await? {
            Some(found) if !owned(&found.manifest).is_empty() => {
                Ok(vec![live(ours(&found.manifest)?)])
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn create(&self, wanted: &AwsAuth, step: &Step) -> Result<Live<AwsAuth>> {
        self.write_aws_auth(wanted, step).await?;
        Ok(live(wanted.clone()))
    }

    async fn update(
        &self,
        _live: &Live<AwsAuth>,
        wanted: &AwsAuth,
        _changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.write_aws_auth(wanted, step).await
    }

    async fn delete(&self, _live: &Live<AwsAuth>, step: &Step) -> Result<Removal> {
        self.write_aws_auth(&AwsAuth::default(), step).await?;
        Ok(Removal::Gone)
    }
}

impl Kube {
    pub async fn aws_auth_config_map(&self) -> Result<Option<Object>> {
        self.api.reload(&bare()).await
    }

    /// The users and groups that make an admin of whoever an access entry maps to them.
    pub async fn admin_subjects(&self) -> Result<AdminSubjects> {
        let (roles, bindings) = tokio::try_join!(
            self.api.objects::<ClusterRole>(Query::default()),
            self.api.objects::<ClusterRoleBinding>(Query::default())
        )?;
        Ok(AdminSubjects::new(&roles, &bindings))
    }

    async fn write_aws_auth(&self, wanted: &AwsAuth, step: &Step) -> Result<()> {
        step.retry(|| async {
            step.permit_write()?;
            let current = match self.api.reload(&bare()).await? {
                Some(current) => current,
                None => self.api.apply(&bare()).await?,
            };
            self.api
                .merge(&current, &patch(&current.manifest, wanted)?)
                .await
                .map(drop)
        })
        .await
    }
}

pub(crate) fn bare() -> Object {
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).into()
}

fn live(spec: AwsAuth) -> Live<AwsAuth> {
    Live {
        key: AwsAuth::KEY.to_owned(),
        id: "kube-system/aws-auth".to_owned(),
        spec,
        output: (),
        status: Status::Ready,
    }
}

fn owned(config_map: &Value) -> BTreeSet<&str> {
    config_map["metadata"]["annotations"][OWNED_ANNOTATION]
        .text()
        .lines()
        .collect()
}

fn entries(config_map: &Value, list: &str) -> Result<Vec<Value>> {
    let parsed = serde_saphyr::from_str::<Option<Vec<Value>>>(config_map["data"][list].text());
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        Fault::fatal(format!(
            "{list} in the aws-auth ConfigMap is not a YAML list: {error}"
        ))
        .with_hint("mend it with `kubectl -n kube-system edit configmap aws-auth`")
    })
}

/// Ids are read as text, because a number would lose its leading zeros.
fn accounts(config_map: &Value) -> BTreeSet<String> {
    let lines = config_map["data"][ACCOUNTS].text().lines();
    let words = lines.flat_map(|line| {
        line.split('#')
            .next()
            .unwrap_or_default()
            .split(|c: char| !c.is_ascii_digit())
    });
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn ours(config_map: &Value) -> Result<AwsAuth> {
    let owned = owned(config_map);
    let mappings = |(list, arn_field): (&str, &str)| {
        let mut found = BTreeMap::<_, Mapping>::new();
        for entry in entries(config_map, list)? {
            let arn = entry[arn_field].text();
            if owned.contains(arn) {
                // A second entry for the same ARN must not hide what it grants.
                let mapping = found.entry(arn.to_owned()).or_default();
                entry["username"].text().clone_into(&mut mapping.username);
                mapping.groups.extend(
                    entry["groups"]
                        .items()
                        .iter()
                        .map(|group| group.text().to_owned()),
                );
            }
        }
        Result::<_>::Ok(found)
    };
    let mut accounts = accounts(config_map);
    accounts.retain(|account| owned.contains(account.as_str()));
    Ok(AwsAuth {
        roles: mappings(ROLES)?,
        users: mappings(USERS)?,
        accounts,
    })
}

/// A merge patch that puts `wanted` in place of our entries, and fails if anyone wrote meanwhile.
fn patch(config_map: &Value, wanted: &AwsAuth) -> Result<Value> {
    let claimed = wanted
        .roles
        .keys()
        .chain(wanted.users.keys())
        .chain(&wanted.accounts);
    let claimed: Vec<_> = claimed.map(String::as_str).collect();
    let previous = owned(config_map);
    let is_ours = |id: &str| previous.contains(id) || claimed.contains(&id);
    let rewritten = |(list, arn_field): (&str, &str), mappings: &BTreeMap<String, Mapping>| {
        let mut kept = Vec::new();
        for entry in entries(config_map, list)? {
            let arn = entry[arn_field].text();
            let is_for_nodes = entry["username"].text().starts_with("system:node:");
            if is_for_nodes && claimed.contains(&arn) && !previous.contains(arn) {
                return Err(Fault::fatal(format!(
                    "aws-auth already maps {arn} for nodes, which would be cut off"
                ))
                .with_hint("remove it from `access.awsAuth`"));
            }
            if !is_ours(arn) {
                kept.push(entry);
            }
        }
        let new = mappings.iter().map(|(arn, mapping)| json!({arn_field: arn, "username": mapping.username, "groups": mapping.groups}));
        yaml(&kept.into_iter().chain(new).collect::<Vec<_>>())
    };
    let others = accounts(config_map)
        .into_iter()
        .filter(|account| !is_ours(account));
    let accounts: String = others
        .chain(wanted.accounts.clone())
        .flat_map(|id| ["- \"".to_owned(), id, "\"\n".to_owned()])
        .collect();
    Ok(json!({
        "metadata": {
            "resourceVersion": config_map["metadata"]["resourceVersion"],
            "annotations": {OWNED_ANNOTATION: (!claimed.is_empty()).then(|| claimed.join("\n"))},
        },
        "data": {
            ROLES.0: rewritten(ROLES, &wanted.roles)?,
            USERS.0: rewritten(USERS, &wanted.users)?,
            ACCOUNTS: (!accounts.is_empty()).then_some(accounts),
        },
    }))
}

fn yaml(entries: &[Value]) -> Result<Option<String>> {
    let text = serde_saphyr::to_string(&entries)
        .map_err(|error| Fault::fatal(format!("aws-auth could not be written: {error}")))?;
    Ok((!entries.is_empty()).then_some(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const THEIRS: &str = "- rolearn: node\n  username: system:node:{{EC2PrivateDNSName}}\n  groups: [system:nodes]\n\
                          - {rolearn: old, username: old}\n";

    fn config_map() -> Value {
        json!({
            "metadata": {"annotations": {OWNED_ANNOTATION: "old"}},
            "data": {"mapRoles": THEIRS, "mapAccounts": "- 012345678901 # since 2020\n"},
        })
    }

    fn mapping(arn: &str) -> AwsAuth {
        let mapping = Mapping {
            username: "ci:{{SessionName}}".to_owned(),
            groups: ["true".to_owned()].into(),
        };
        AwsAuth {
            roles: [(arn.to_owned(), mapping)].into(),
            ..AwsAuth::default()
        }
    }

    #[test]
    fn only_our_entries_change() {
        let patched = patch(&config_map(), &mapping("new")).unwrap();
        assert_eq!(ours(&patched).unwrap(), mapping("new"));
        let roles = entries(&patched, "mapRoles").unwrap();
        assert_eq!(roles.len(), 2);
        assert_eq!(roles[0], entries(&config_map(), "mapRoles").unwrap()[0]);
        assert_eq!(patched["data"][ACCOUNTS], "- \"012345678901\"\n");
    }

    #[test]
    fn the_entry_of_nodes_is_never_taken_over() {
        assert!(patch(&config_map(), &mapping("node")).is_err());
    }
}
