//! What runs in the cluster. Only a load balancer controller that eksup let go is carried over.

use std::collections::BTreeSet;

use eksup_config::import::Draft;
use eksup_engine::Fault;
use serde_json::json;

use super::{EXTERNAL_NODES, InCluster, LiveCluster};
use crate::impact::listed;
use crate::kinds::kube::{CONTROLLER, CONTROLLER_NAMESPACE, Json, Object, auto_mode};

const SECTION: &[&str] = &["loadBalancerController"];
const ALB_CONTROLLER: &str = "ingress.k8s.aws/alb";

pub(super) fn describe(
    draft: &mut Draft,
    live: &LiveCluster,
    inside: &Result<InCluster, Fault>,
    name: &str,
) {
    draft.set(SECTION, json!({"enabled": false}));
    let inside = match inside {
        Ok(inside) => inside,
        Err(fault) => {
            let why = format!(
                "it could not be read, so any load balancer controller, Karpenter or other nodes are unknown: {fault}"
            );
            return draft.note("what runs in the cluster", why);
        }
    };
    controller(draft, live, inside, name);
    other_nodes(draft, live, inside);
    let deployments = || inside.deployments.iter();
    if deployments().any(|one| one.name().contains("cluster-autoscaler")) {
        draft.note(
            "Cluster Autoscaler",
            "it keeps running, and eksup leaves alone the sizes that it sets",
        );
    }
    let releases: BTreeSet<_> = deployments()
        .filter_map(|one| one.annotation("meta.helm.sh/release-name"))
        .collect();
    if !releases.is_empty() {
        draft.note(
            format!(
                "Helm releases, such as {}",
                listed(releases.into_iter().map(str::to_owned))
            ),
            "they stay as they are; list one under `charts`, and `--adopt` takes it over",
        );
    }
    if live.earlier_environment() == Some(name) {
        draft.note(
            format!("apps, jobs and manifests of the environment {name}"),
            "copy them from its earlier file, and `--adopt` takes them back",
        );
    }
    draft.note(
        "workloads and other Kubernetes objects",
        "they keep running, and eksup leaves them alone",
    );
}

fn is_controller(deployment: &Object) -> bool {
    (deployment.namespace(), deployment.name()) == (CONTROLLER_NAMESPACE, CONTROLLER)
}

fn controller(draft: &mut Draft, live: &LiveCluster, inside: &InCluster, name: &str) {
    let has_auto_mode = live.cluster.spec.auto_mode.is_enabled;
    // `forget` leaves no mark on it, but its role keeps its path.
    let path = format!(":role/eksup/{}/{name}/", live.env.region);
    let has_own_role = (inside.controller_role.as_ref()).is_some_and(|arn| arn.contains(&path));
    let own = (inside.deployments.iter()).find(|one| is_controller(one) && has_own_role);
    let mut classes = inside.ingress_classes.iter();
    if let Some((own, role)) = own.zip(inside.controller_role.as_ref()) {
        let spec = &own.manifest["spec"];
        let image = &spec["template"]["spec"]["containers"][0]["image"];
        draft.set(
            SECTION,
            json!({"image": image, "replicas": spec["replicas"], "role": {"arn": role}}),
        );
    } else if classes.any(|class| class.manifest["spec"]["controller"].text() == ALB_CONTROLLER) {
        draft.note(
            "load balancer controller",
            "it stays its owner's, and eksup adds no second one",
        );
        if !has_auto_mode {
            draft.set(SECTION, json!({"existing": true}));
        }
    } else if !has_auto_mode {
        draft.remark(
            "loadBalancerController",
            "the cluster has none; once it is adopted, remove that line to give apps a `host`",
        );
    }
}

fn other_nodes(draft: &mut Draft, live: &LiveCluster, inside: &InCluster) {
    let built_in = &live.cluster.spec.auto_mode.built_in_pools;
    let pools = inside.node_pools.iter().map(|pool| pool.name().to_owned());
    for pool in pools.filter(|name| !built_in.contains(name)) {
        let maker = if live.cluster.spec.auto_mode.is_enabled {
            "Auto Mode"
        } else {
            "Karpenter"
        };
        draft.note(
            format!("NodePool {pool}"),
            format!("{maker} goes on running its nodes"),
        );
        draft.set(EXTERNAL_NODES, true);
    }
    let known = [
        "eks.amazonaws.com/nodegroup",
        "karpenter.sh/nodepool",
        auto_mode::COMPUTE_TYPE_LABEL,
    ];
    let is_other = |node: &&Object| known.iter().all(|label| node.label(label).is_none());
    let others: Vec<_> = inside
        .nodes
        .iter()
        .filter(is_other)
        .map(|node| node.name().to_owned())
        .collect();
    if !others.is_empty() && live.scaling_groups.is_empty() {
        draft.note(
            format!("nodes {}", listed(others)),
            "they are in no group that is tagged for the cluster",
        );
        draft.set(EXTERNAL_NODES, true);
    }
}
