//! The roles of nodes and system pods with all their policies, and who admits or trusts them.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Fault, Result};
use eksup_model::diagnosis::observations::{
    AccessEntry, Cluster, Identities, Infrastructure, Kubernetes, Reading, Role,
};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::patiently;
use crate::Aws;
use crate::error::OrFault;
use crate::iam::{Identity, decoded};
use crate::values::{text, to_the_second};

/// IAM throttles at a few calls a second.
const ROLES_AT_ONCE: usize = 4;

impl Aws {
    pub async fn identities(
        &self,
        cluster: &Cluster,
        infrastructure: &Infrastructure,
        kubernetes: &Kubernetes,
    ) -> Identities {
        let mut node_roles = infrastructure.node_roles();
        node_roles.extend(kubernetes.auto_mode_roles());
        let mut roles = &node_roles | &infrastructure.pod_roles(kubernetes);
        roles.extend(cluster.auto_mode_role.clone());
        roles.retain(|arn| {
            arn.split(':')
                .nth(4)
                .is_none_or(|account| account == self.id())
        });
        node_roles.retain(|_| cluster.reads_access_entries);
        let (roles, access_entries, oidc_audiences) = tokio::join!(
            by_arn(self, &roles, |arn| role(self, arn)),
            by_arn(self, &node_roles, |arn| access_entry(
                self,
                &cluster.name,
                arn
            )),
            patiently(self, || audiences(self, cluster)),
        );
        Identities {
            roles,
            access_entries,
            oidc_audiences: oidc_audiences.into(),
        }
    }
}

async fn by_arn<'a, T, F: Future<Output = Result<T>>>(
    aws: &Aws,
    arns: &'a BTreeSet<String>,
    read: impl Fn(&'a str) -> F,
) -> BTreeMap<String, Reading<T>> {
    let read = &read;
    let reads = arns
        .iter()
        .map(|arn| async move { (arn.clone(), patiently(aws, || read(arn)).await.into()) });
    stream::iter(reads).buffered(ROLES_AT_ONCE).collect().await
}

async fn role(aws: &Aws, arn: &str) -> Result<Option<Role>> {
    let name = arn.rsplit('/').next().unwrap_or_default();
    // A mistyped annotation need not even be a valid name.
    let found = aws.get_role(name).await.none_on(&["ValidationError"])?;
    let Some(found) = found.flatten() else {
        return Ok(None);
    };
    let (managed, inline) = aws.policies(Identity::Role(name)).await?;
    let mut granted = Vec::new();
    for arn in managed {
        granted.extend(managed_policy(aws, &arn).await?);
    }
    for (_, document) in inline {
        granted.extend(statements(&document)?);
    }
    let boundary = match found
        .permissions_boundary()
        .and_then(|each| each.permissions_boundary_arn())
    {
        Some(arn) => Some(managed_policy(aws, arn).await?),
        None => None,
    };
    Ok(Some(Role {
        created_at: to_the_second(&found.create_date).unwrap_or_default(),
        trust: statements(found.assume_role_policy_document().unwrap_or_default())?,
        statements: granted,
        boundary,
        arn: found.arn,
    }))
}

async fn managed_policy(aws: &Aws, arn: &str) -> Result<Vec<Value>> {
    // It was detached and deleted since it was listed.
    let Some(policy) = aws.get_policy(arn).await? else {
        return Ok(Vec::new());
    };
    let request = aws.iam().get_policy_version().policy_arn(arn);
    let request = request.set_version_id(policy.default_version_id);
    let version = request.send().await.or_fault()?.policy_version;
    statements(
        &version
            .and_then(|version| version.document)
            .unwrap_or_default(),
    )
}

fn statements(document: &str) -> Result<Vec<Value>> {
    let document: Value = serde_json::from_str(&decoded(document))
        .map_err(|error| Fault::fatal(format!("a policy from IAM could not be parsed: {error}")))?;
    Ok(match &document["Statement"] {
        Value::Array(all) => all.clone(),
        lone => vec![lone.clone()],
    })
}

async fn access_entry(aws: &Aws, cluster: &str, role: &str) -> Result<Option<AccessEntry>> {
    // A NodeClass gives only its role's name, and an entry goes by the ARN with its path.
    let arn = match role.starts_with("arn:") {
        true => Some(role.to_owned()),
        false => aws.get_role(role).await?.map(|found| found.arn),
    };
    let Some(arn) = arn else {
        return Ok(None);
    };
    let found = aws.access_entry(cluster, &arn).await?;
    Ok(found.map(|entry| AccessEntry {
        kind: text(entry.r#type()),
        created_at: (entry.created_at().and_then(to_the_second)).unwrap_or_default(),
    }))
}

async fn audiences(aws: &Aws, cluster: &Cluster) -> Result<Option<Vec<String>>> {
    let Some(issuer) = &cluster.oidc_issuer else {
        return Ok(None);
    };
    let found = aws.get_oidc_provider(issuer).await?;
    Ok(found.map(|provider| provider.audiences))
}
