//! What `import` needs to know of a cluster's contents. It reads no Secret and no ConfigMap.

use eksup_engine::Result;
use eksup_model::import::InCluster;
use eksup_model::kinds::kube::{CONTROLLER, CONTROLLER_NAMESPACE};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use k8s_openapi::api::networking::v1::IngressClass;

use crate::Kube;
use crate::api::Query;

impl Kube {
    pub async fn in_cluster(&self) -> Result<InCluster> {
        let all = Query::default();
        let (deployments, ingress_classes, nodes, node_pools, account) = tokio::try_join!(
            self.api.objects::<Deployment>(all),
            self.api.objects::<IngressClass>(all),
            self.api.objects::<Node>(all),
            self.node_pools(),
            self.api
                .object::<ServiceAccount>(CONTROLLER_NAMESPACE, CONTROLLER)
        )?;
        let role = (account.as_ref()).and_then(|one| one.annotation("eks.amazonaws.com/role-arn"));
        Ok(InCluster {
            deployments,
            ingress_classes,
            nodes,
            node_pools,
            controller_role: role.map(str::to_owned),
        })
    }
}
