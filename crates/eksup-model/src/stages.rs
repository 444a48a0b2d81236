//! The order of deletion. Stages that do not follow one another run at the same time.

use eksup_engine::Stage;

const fn stage(name: &'static str, after: &'static [&'static Stage]) -> Stage {
    Stage {
        name,
        after,
        best_effort: false,
    }
}

/// A teardown goes on if Kubernetes does not answer, and sweeps what its controllers leave.
const fn kubernetes(name: &'static str, after: &'static [&'static Stage]) -> Stage {
    Stage {
        name,
        after,
        best_effort: true,
    }
}

/// Whatever nothing else needs: schedules, event rules, users.
pub static UNUSED: Stage = stage("unused", &[]);

/// A record that outlives its load balancer could come to lead to someone else's.
pub static DNS_RECORDS: Stage = stage("dns records", &[]);
/// Ingresses, Gateways and LoadBalancer Services, while the controller can still remove their parts.
pub static INGRESSES: Stage = kubernetes("ingresses", &[&DNS_RECORDS]);
/// Pods and what makes them.
pub static WORKLOADS: Stage = kubernetes("workloads", &[]);
/// Volume claims, once no pod holds them and while the storage driver still runs.
pub static CLAIMS: Stage = kubernetes("claims", &[&WORKLOADS]);
pub static NODE_POOLS: Stage = kubernetes("node pools", &[&INGRESSES, &CLAIMS]);
pub static NODE_CLASSES: Stage = kubernetes("node classes", &[&NODE_POOLS]);
/// Controllers, their webhooks and RBAC, then the definitions and namespaces that they served.
pub static CONTROLLERS: Stage = kubernetes("controllers", &[&NODE_CLASSES]);
pub static DEFINITIONS: Stage = kubernetes("definitions", &[&CONTROLLERS]);

pub static ADD_ONS: Stage = stage("add-ons", &[&DEFINITIONS]);
/// Node groups, Auto Scaling groups and Fargate profiles.
pub static COMPUTE: Stage = stage("compute", &[&DEFINITIONS]);
/// Instances that belong to no group, once nothing is left that would launch more.
pub static INSTANCES: Stage = stage("instances", &[&COMPUTE]);
/// Load balancers, once no controller is left that would make them again.
pub static LOAD_BALANCERS: Stage = stage("load balancers", &[&INSTANCES]);
pub static TARGET_GROUPS: Stage = stage("target groups", &[&LOAD_BALANCERS]);
/// ACM deletes none that a listener has.
pub static CERTIFICATES: Stage = stage("certificates", &[&LOAD_BALANCERS]);
/// Launch templates, placement groups, instance profiles and queues.
pub static COMPUTE_INPUTS: Stage = stage("compute inputs", &[&INSTANCES]);
/// The add-ons that a group's pods need for as long as they run.
pub static NODE_ADD_ONS: Stage = stage("node add-ons", &[&COMPUTE]);
/// Its controllers serve until their objects have gone.
pub static AUTO_MODE: Stage = stage("auto mode", &[&ADD_ONS, &NODE_ADD_ONS]);
/// Access entries, identity providers and pod identity associations.
pub static ACCESS: Stage = stage("access", &[&AUTO_MODE, &INSTANCES]);
pub static CLUSTER: Stage = stage("cluster", &[&ACCESS]);
/// Classic load balancers and GuardDuty's endpoint, which can come back until the cluster is gone.
pub static CLUSTER_PRODUCTS: Stage = stage("cluster products", &[&CLUSTER]);
pub static VOLUMES: Stage = stage("volumes", &[&CLUSTER]);
/// The instance profiles that EKS made for Auto Mode's nodes, which hold their role.
pub static CLUSTER_PROFILES: Stage = stage("cluster profiles", &[&CLUSTER]);
/// After the nodes, whose last traffic they record.
pub static FLOW_LOGS: Stage = stage("flow logs", &[&INSTANCES]);
/// Roles, OIDC providers and keys.
pub static IDENTITIES: Stage = stage(
    "identities",
    &[&CLUSTER_PROFILES, &COMPUTE_INPUTS, &FLOW_LOGS],
);

/// NAT gateways, VPC endpoints and routes: the nodes' route to the internet and to AWS.
pub static EGRESS: Stage = stage("egress", &[&INSTANCES]);
pub static ADDRESSES: Stage = stage("addresses", &[&EGRESS]);
pub static GATEWAYS: Stage = stage(
    "gateways",
    &[&ADDRESSES, &LOAD_BALANCERS, &CLUSTER_PRODUCTS],
);
pub static INTERFACES: Stage = stage("interfaces", &[&CLUSTER_PRODUCTS, &TARGET_GROUPS, &EGRESS]);
/// Rules, which may name other groups.
pub static RULES: Stage = stage("rules", &[&INTERFACES]);
pub static SECURITY_GROUPS: Stage = stage("security groups", &[&RULES]);
pub static SUBNETS: Stage = stage("subnets", &[&INTERFACES]);
/// Route tables and secondary address ranges.
pub static ROUTE_TABLES: Stage = stage("route tables", &[&SUBNETS]);
/// The VPC shows that what bears the cluster's name is ours, so it outlasts all of that.
pub static VPC: Stage = stage(
    "vpc",
    &[
        &GATEWAYS,
        &SECURITY_GROUPS,
        &ROUTE_TABLES,
        &VOLUMES,
        &FLOW_LOGS,
        &COMPUTE_INPUTS,
    ],
);

/// EKS can make its log group again for a while after the cluster is gone, so it goes last.
pub static LOGS: Stage = stage("logs", &[&VPC, &IDENTITIES]);
