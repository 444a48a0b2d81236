//! Cluster Autoscaler, for the groups that have `autoscale`.

mod deployment;
mod image;
mod rbac;

use eksup_config::{AUTOSCALER, Identity};
use eksup_engine::Dependency;
use serde_json::{Value, json};

use super::cluster::ClusterRef;
use super::pod_roles::{Workload, workload_role};
use super::roles::RolePurpose;
use super::{Blueprint, Objects};
use crate::kinds::iam::Statement;
use crate::kinds::kube::{Json, ResourceType, marks};
use crate::{Environment, names, tags};

const NAMESPACE: &str = "kube-system";

/// `hosts` is what its own pod runs on. Returns what a pod that may need a new node waits for.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    cluster: &ClusterRef,
    hosts: &[Dependency],
) -> Option<Dependency> {
    let inputs = objects.inputs;
    let config = inputs.config.autoscaler()?;
    warn_of_another(out, objects);
    let workload = Workload {
        // Pod Identity does not reach Fargate, and needs an agent that would have to start first.
        identity: Identity::Irsa,
        namespace: NAMESPACE,
        service_account: AUTOSCALER,
    };
    let purpose = RolePurpose::new(AUTOSCALER, &config.role).inline(statements(inputs.env));
    // A pod is given its role as it is made, so another role must restart it.
    let revision = names::short_hash(&purpose.planned_arn(inputs.env));
    let role = workload_role(inputs, out, cluster, workload, purpose);
    let annotations = role.annotations.clone();
    let account = manifest("v1", "ServiceAccount", json!({}));
    let account = objects.add_with(out, account, &cluster.ready, move |r, manifest| {
        manifest["metadata"]["annotations"] = json!(annotations.get(r));
    });
    let credentials = role.before_pods(out, Some(account.ready()));
    let mut before_pods = [&cluster.ready, hosts, &credentials].concat();
    for object in rbac::all() {
        before_pods.push(objects.add(out, object, &cluster.ready).ready());
    }
    let image = image::choose(out, inputs.env, &config.image, &cluster.version);
    let mut pods = deployment::deployment(inputs.env, &image, &config.flags);
    pods["spec"]["template"]["metadata"]["annotations"][marks::REVISION_ANNOTATION] =
        revision.into();
    Some(objects.add(out, pods, &before_pods).ready())
}

/// EKS gives every managed group the usual discovery tags, so a tag of ours tells these apart.
fn statements(env: &Environment) -> Vec<Statement> {
    let reads = Statement::allow([
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeAutoScalingInstances",
        "autoscaling:DescribeLaunchConfigurations",
        "autoscaling:DescribeScalingActivities",
        "autoscaling:DescribeTags",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:GetInstanceTypesFromInstanceRequirements",
    ]);
    let groups = env.arn("eks", &format!("nodegroup/{}/*", env.cluster_name()));
    let writes = Statement::allow([
        "autoscaling:SetDesiredCapacity",
        "autoscaling:TerminateInstanceInAutoScalingGroup",
    ]);
    let is_scaled = format!("aws:ResourceTag/{}", tags::AUTOSCALE);
    vec![
        reads.on(["*"]),
        Statement::allow(["eks:DescribeNodegroup"]).on([groups]),
        (writes.on([env.arn("autoscaling", "*")])).when("StringEquals", &is_scaled, &env.name),
    ]
}

fn warn_of_another(out: &mut Blueprint, objects: &Objects<'_>) {
    for object in objects.inputs.declared_objects() {
        let mut containers = object.manifest["spec"]["template"]["spec"]["containers"]
            .items()
            .iter();
        if object.is("deployment") && containers.any(|one| one["image"].text().contains(AUTOSCALER))
        {
            out.warn(
                format!(
                    "k8s/{} is a second Cluster Autoscaler: the two take turns, or undo each other's work",
                    object.key()
                ),
                "remove it, or remove `autoscale` from every group",
            );
        }
    }
}

fn selector() -> Value {
    json!({"app.kubernetes.io/name": AUTOSCALER})
}

/// One of its objects, whose other fields are `content`.
fn manifest(api_version: &str, kind: &str, mut content: Value) -> Value {
    content["apiVersion"] = api_version.into();
    content["kind"] = kind.into();
    content["metadata"] = json!({"name": AUTOSCALER, "labels": selector()});
    if !ResourceType::new(api_version, kind).is_known_cluster_scoped() {
        content["metadata"]["namespace"] = NAMESPACE.into();
    }
    content
}
