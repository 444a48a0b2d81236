//! The CNI's custom networking.

use eksup_engine::{Dependency, Graph};
use serde_json::json;

use crate::stack::Inputs;
use crate::stack::cluster::ClusterRef;
use crate::stack::network::Network;
use crate::stack::objects::add_marked;

/// What the CNI needs, before the first node, to put pods in their own subnets: an ENIConfig that
/// is named after each zone. Its definition comes with the `vpc-cni` add-on.
pub(super) fn build(
    inputs: &Inputs<'_>,
    graph: &mut Graph,
    network: &Network,
    cluster: &ClusterRef,
    cni: &[Dependency],
) -> Vec<Dependency> {
    let (after, cluster) = ([&cluster.ready, cni].concat(), cluster.resource);
    let (env, has_primary) = (
        inputs.env,
        inputs.config.cluster.attach_primary_security_group,
    );
    let mut needed = Vec::new();
    for subnet in &network.pods {
        let manifest = json!({
            "apiVersion": "crd.k8s.amazonaws.com/v1alpha1",
            "kind": "ENIConfig",
            "metadata": {"name": subnet.zone},
        });
        let (subnet, groups) = (subnet.id.clone(), network.node_groups(cluster, has_primary));
        let config = add_marked(env, graph, manifest.into(), &after, move |r, manifest| {
            let groups = groups.get(r);
            manifest["spec"] = json!({"subnet": subnet.get(r), "securityGroups": groups});
        });
        needed.push(config.ready());
    }
    needed
}
