//! Reads all that a diagnosis needs from the cluster, whoever made its objects. It writes nothing.

mod load_balancers;
mod workloads;

use std::time::Duration;

use eksup_engine::{Fault, Result};
use eksup_model::diagnosis::observations::{AwsAuth, Kubernetes, MappedRole, Node, Reading};
use eksup_model::kinds::kube::{Json, Object, auto_mode};
use eksup_model::scheduling::NodeExt;
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;
use serde_json::Value;

use crate::Kube;
use crate::api::{Api, Query};
use crate::client::Call;

/// A slow cluster must not hold up the rest of the diagnosis.
const PATIENCE: Duration = Duration::from_secs(30);

impl Kube {
    pub async fn observations(&self) -> Kubernetes {
        let api = &*self.api;
        // A cluster that is out of reach or shuts the caller out is reported once, not for each type.
        let entry = async {
            if !api.client.has_cluster().await? {
                return Err(Fault::fatal("the cluster does not serve its API"));
            }
            let request =
                |client: kube::Client| async move { client.list_core_api_versions().await };
            api.client.send(Call::Read, "/api", request).await
        };
        if let Err(fault) = bounded(entry).await {
            return Kubernetes::unread(&fault);
        }
        let (nodes, aws_auth, workloads, ingresses, ingress_classes, services, auto_mode) = tokio::join!(
            self.reading(|| nodes(api)),
            self.reading(|| aws_auth(api)),
            self.reading(|| workloads::read(api)),
            self.reading(|| load_balancers::ingresses(api)),
            self.reading(|| load_balancers::classes(api)),
            self.reading(|| load_balancers::services(api)),
            self.reading(|| auto_mode_compute(api)),
        );
        Kubernetes {
            nodes,
            aws_auth,
            workloads,
            ingresses,
            ingress_classes,
            services,
            auto_mode,
        }
    }

    async fn reading<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl FnMut() -> F,
    ) -> Reading<T> {
        bounded(self.pace.retry(read)).await.into()
    }
}

async fn bounded<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| {
        Fault::fatal(format!(
            "the cluster gave no usable answer in {} s",
            PATIENCE.as_secs()
        ))
    };
    tokio::time::timeout(PATIENCE, Box::pin(read))
        .await
        .map_err(late)?
}

async fn auto_mode_compute(api: &Api) -> Result<Vec<Object>> {
    let mut all = api
        .list(&auto_mode::node_class_type(), Query::default())
        .await?;
    all.extend(
        api.list(&crate::types::node_pool(), Query::default())
            .await?,
    );
    all.retain(Object::is_auto_mode_compute);
    Ok(all)
}

async fn nodes(api: &Api) -> Result<Vec<Node>> {
    let node = |found: &k8s::Node| {
        let why = non_empty(found.readiness().and_then(|one| one.message.as_deref()));
        let why = why.unwrap_or_else(|| "the kubelet has not said why".to_owned());
        let instance = found.instance();
        Node {
            name: found.name_any(),
            instance: instance.starts_with("i-").then(|| instance.to_owned()),
            created_at: (found.creation_timestamp().map(|time| time.0)).unwrap_or_default(),
            is_auto_mode: found
                .labels()
                .get(auto_mode::COMPUTE_TYPE_LABEL)
                .is_some_and(|kind| kind == "auto"),
            problem: (!found.is_ready()).then_some(why),
        }
    };
    let nodes = api.typed(Query::default()).await?;
    Ok(nodes.iter().map(node).collect())
}

async fn aws_auth(api: &Api) -> Result<AwsAuth> {
    let found = api
        .object::<k8s::ConfigMap>("kube-system", "aws-auth")
        .await?;
    let text = found
        .as_ref()
        .map_or("", |found| found.manifest["data"]["mapRoles"].text());
    if text.trim().is_empty() {
        return Ok(AwsAuth::Roles(Vec::new()));
    }
    let role = |entry: &Value| MappedRole {
        // The authenticator reads its keys in any letter case.
        arn: entry
            .entries()
            .find(|(key, _)| key.eq_ignore_ascii_case("rolearn"))
            .map_or("", |(_, arn)| arn.text())
            .to_owned(),
        groups: (entry["groups"].items().iter())
            .filter_map(|group| non_empty(group.as_str()))
            .collect(),
    };
    Ok(match serde_saphyr::from_str::<Value>(text) {
        Ok(entries) if entries.is_array() || entries.is_null() => {
            AwsAuth::Roles(entries.items().iter().map(role).collect())
        }
        _ => AwsAuth::Malformed,
    })
}

fn non_empty(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(str::to_owned)
}
