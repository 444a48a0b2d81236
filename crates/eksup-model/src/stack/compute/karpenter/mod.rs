//! Karpenter: what it needs in AWS, its chart, and the pools that it fills.

mod policy;
pub(super) mod pools;
mod queue;

use eksup_config::{Chart, Config, Identity, Karpenter};
use eksup_engine::Dependency;
use serde_json::{Value, json};

use super::group::NODE_POLICIES;
use super::{NodeAccess, NodeContext};
use crate::kinds::compute::Queue;
use crate::kinds::kube::marks;
use crate::stack::pod_roles::{ROLE_ANNOTATION, Workload, workload_role};
use crate::stack::roles::{RolePurpose, service_role};
use crate::stack::{Blueprint, Objects, helm};
use crate::{Environment, names};

/// The name of its release, its service account and its role's key.
const NAME: &str = "karpenter";
/// For each Kubernetes minor, the first minor of Karpenter 1 that supports it.
const FIRST_SUPPORTING: [(&str, u32); 5] = [
    ("1.33", 5),
    ("1.34", 6),
    ("1.35", 9),
    ("1.36", 13),
    ("1.37", 15),
];

/// Its release. A chart is rendered before the graph is built, so the values hold only names.
pub(crate) fn release(config: &Config, env: &Environment) -> Option<(String, Chart)> {
    let karpenter = config.karpenter.as_ref()?;
    let arn = RolePurpose::new(NAME, &karpenter.role).planned_arn(env);
    // A pod is given its role as it is made, so another role must restart the pods.
    let revision = names::short_hash(&format!("{} {arn}", karpenter.identity));
    let mut values = json!({
        "settings": {
            "clusterName": env.cluster_name(),
            "eksControlPlane": true,
            "interruptionQueue": Queue::name(env),
            "reservedENIs": if config.cni().mode().custom_networking { "1" } else { "0" },
        },
        "serviceAccount": {"name": NAME},
        "podAnnotations": {marks::REVISION_ANNOTATION: revision},
        // With the VPC's resolver it can start before CoreDNS, and repair a cluster that has none.
        "dnsPolicy": "Default",
        // Fargate sizes a pod by its requests.
        "controller": {
            "env": [{"name": "AWS_REGION", "value": env.region}],
            "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
        },
    });
    if karpenter.identity == Identity::Irsa {
        values["serviceAccount"]["annotations"] = json!({ROLE_ANNOTATION: arn});
    }
    // The chart's two replicas never share a node.
    let nodes = config
        .node_groups
        .values()
        .filter(|group| group.taints.keys().all(|key| key == "CriticalAddonsOnly"));
    if config.fargate_profiles.is_empty() && nodes.map(|group| group.desired).sum::<u32>() < 2 {
        values["replicas"] = 1.into();
    }
    merge_values(&mut values, &karpenter.values.clone().into());
    let chart = Chart {
        chart: karpenter.chart.clone(),
        repository: None,
        version: karpenter.version.clone(),
        namespace: karpenter.namespace.clone(),
        values: values.as_object().cloned().unwrap_or_default(),
        ..Chart::default()
    };
    Some((NAME.to_owned(), chart))
}

/// A JSON merge patch would drop a null, which Helm needs in order to unset a chart's default.
fn merge_values(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge_values(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// `hosts` is what its own pods run on. Returns what lets it start nodes.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    context: NodeContext<'_>,
    karpenter: &Karpenter,
    hosts: &[Dependency],
    access: &mut NodeAccess,
) -> Vec<Dependency> {
    let inputs = context.inputs;
    check_version(out, context, karpenter);
    let purpose = RolePurpose::new("karpenter-nodes", &karpenter.node_role)
        .managed(&NODE_POLICIES)
        .managed(&["AmazonSSMManagedInstanceCore"]);
    let purpose = crate::stack::addons::of_node_role(inputs, purpose);
    let node_role = service_role(inputs, out, "ec2", purpose);
    let workload = Workload {
        identity: karpenter.identity,
        namespace: &karpenter.namespace,
        service_account: NAME,
    };
    let statements = policy::statements(inputs.env, &node_role.planned_arn);
    let purpose = RolePurpose::new(NAME, &karpenter.role).inline(statements);
    let role = workload_role(inputs, out, context.cluster, workload, purpose);

    let credentials = role.before_pods(out, None);
    let mut after = [&context.cluster.ready, hosts, &credentials].concat();
    after.push(queue::build(inputs, out));
    let mut after = helm::add_definitions(out, objects, &after);
    if let Some(release) = inputs.facts.workloads.charts.get(NAME) {
        let added = helm::add(out, objects, release, &after, &after);
        after.push(added.ready());
    }
    after.extend(context.needs(&context.network.private));
    after.push(access.add(out, context, &node_role));
    let pools = pools::build(out, objects, context, karpenter, &node_role.name, &after);
    [after, pools].concat()
}

fn check_version(out: &mut Blueprint, context: NodeContext<'_>, karpenter: &Karpenter) {
    let kubernetes = &context.cluster.version;
    let own = karpenter.version.as_deref().and_then(|version| {
        version
            .strip_prefix("1.")?
            .split('.')
            .next()?
            .parse::<u32>()
            .ok()
    });
    let first = FIRST_SUPPORTING
        .iter()
        .find(|(minor, _)| minor == kubernetes);
    if let Some((own, (_, first))) = own.zip(first).filter(|(own, (_, first))| own < first) {
        out.warn(
            format!("Karpenter 1.{own} does not list Kubernetes {kubernetes} as supported"),
            format!("set `karpenter.version` to 1.{first} or later"),
        );
    }
}
