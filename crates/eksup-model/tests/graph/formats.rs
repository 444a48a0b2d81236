//! What is stored in AWS or read by users' scripts. A release may add to these, and change nothing:
//! another address or derived name replaces a resource in every environment that has it.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Address, Fields, Graph, Kind};
use eksup_model::kinds::{compute, dns, eks, helm, iam, kube, managed, network, swept};
use eksup_model::names::{fit, unique};
use serde_json::json;

use crate::{ADMIN, Case};

/// Has every kind that an IPv4 environment can.
fn everything() -> Case {
    Case::of(&format!(
        "
network:
  zones: 2
  podCidr: 100.64.0.0/16
  controlPlaneSubnets: true
  endpoints: [s3, ecr.api]
  flowLogs: true
cluster:
  logs: {{types: [api], keep: true}}
  encryption: true
  timeouts: {{delete: 45m}}
addons:
  aws-ebs-csi-driver: {{preserve: true}}
nodeGroups:
  main:
    schedules: {{night: {{cron: 0 19 * * *, min: 0, desired: 0}}}}
  own:
    type: selfManaged
    placement: {{strategy: spread}}
    labels: {{pool: own}}
    taints: {{own: NoSchedule}}
    role: {{path: /team/}}
  rocket: {{type: selfManaged, amiType: BOTTLEROCKET, role: {{name: rockets}}}}
fargateProfiles: {{batch: [batch]}}
karpenter: true
dns: true
users: {{sam: {{}}}}
access:
  admins: [sam, '{ADMIN}']
  awsAuth: {{accounts: ['444455556666']}}
  identityProviders: {{company: {{issuerUrl: 'https://sso.example.com', clientId: eks}}}}
serviceAccounts:
  uploader:
    namespace: files
    role: {{statements: [{{actions: ['s3:PutObject'], resources: '*'}}]}}
apps:
  web:
    image: nginx
    host: web.example.com
    certificate: arn:aws:acm:eu-west-1:111122223333:certificate/01234567-89ab-cdef-0123-456789abcdef
    autoscaling: {{min: 2, max: 4}}
    resources: {{requests: {{cpu: 100m}}}}
  admin: {{image: nginx, host: admin.example.com, scheme: internal}}
jobs:
  migrate: {{app: web, before: [web]}}
"
    ))
}

fn ipv6() -> Case {
    Case::of("network: {zones: 2, ipFamily: ipv6}")
}

fn auto_mode() -> Case {
    Case::of("network: {zones: 2}\nautoMode: {builtInPools: [system], nodePools: {default: {}}}")
}

/// Names the lines that differ, which `assert_eq!` would bury.
#[track_caller]
fn assert_lines(found: impl IntoIterator<Item = String>, pinned: &str) {
    let found: BTreeSet<_> = found.into_iter().collect();
    let pinned: BTreeSet<_> = pinned.lines().map(str::to_owned).collect();
    let lost = pinned.difference(&found).map(|line| format!("\n- {line}"));
    let added = found.difference(&pinned).map(|line| format!("\n+ {line}"));
    let differences: String = lost.chain(added).collect();
    assert!(differences.is_empty(), "{differences}");
}

fn each<K: Kind>(graph: &Graph, show: impl Fn(&K) -> String) -> Vec<(Address, String)> {
    let drafts = graph.drafts::<K>();
    drafts
        .map(|(address, spec)| (address.clone(), show(spec)))
        .collect()
}

/// So a new kind cannot go without a provider, or without its place in the tests below.
#[test]
fn the_kinds_in_the_graph_are_those_that_are_registered() {
    let graphs = [everything(), ipv6(), auto_mode()].map(|case| case.sound().graph);
    let kinds = graphs.iter().flat_map(Graph::addresses).map(Address::kind);
    // A release is in the graph only once Helm has rendered its chart.
    let kinds = kinds.chain([helm::Release::NAME]).map(str::to_owned);
    assert_lines(kinds, &Vec::from_iter(managed()).join("\n"));
}

#[test]
fn addresses_and_derived_names() {
    let graph = &everything().sound().graph;
    let names = [
        each(graph, |it: &network::SecurityGroup| it.name.clone()),
        each(graph, |it: &network::Subnet| it.cidr.clone()),
        each(graph, |it: &iam::Role| it.name.arn.clone()),
        each(graph, |it: &iam::User| it.name.arn.clone()),
        each(graph, |it: &iam::InstanceProfile| it.name.arn.clone()),
        each(graph, |it: &eks::Cluster| it.name.clone()),
        each(graph, |it: &eks::Key| it.aliases.join(" ")),
        each(graph, |it: &eks::LogGroup| it.name.clone()),
        each(graph, |it: &compute::NodeGroup| it.name.clone()),
        each(graph, |it: &compute::FargateProfile| it.name.clone()),
        each(graph, |it: &compute::AutoScalingGroup| it.name.clone()),
        each(graph, |it: &compute::LaunchTemplate| it.name.clone()),
        each(graph, |it: &compute::PlacementGroup| it.name.clone()),
        each(graph, |it: &compute::EventRule| {
            format!("{} {}", it.name, it.targets[0])
        }),
        each(graph, |it: &kube::LoadBalancer| it.name.clone()),
    ];
    let names: BTreeMap<_, _> = names.into_iter().flatten().collect();
    let ipv6 = ipv6().sound().graph;
    let lines = graph
        .addresses()
        .chain(ipv6.addresses())
        .map(|address| match names.get(address) {
            Some(name) => format!("{address} {name}"),
            None => address.to_string(),
        });
    assert_lines(lines, include_str!("addresses.txt"));
}

#[test]
fn field_paths() {
    let graphs = [everything(), ipv6(), auto_mode()].map(|case| case.sound().graph);
    let mut paths: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    macro_rules! collect {
        ($($module:ident: $($kind:ident)+;)+) => {$($(
            for (_, spec) in graphs.iter().flat_map(Graph::drafts::<$module::$kind>) {
                let fields = Fields::of(spec);
                paths.entry($module::$kind::NAME).or_default().extend(fields.paths());
            }
        )+)+};
    }
    collect! {
        network: Vpc VpcRange Subnet RouteTable Route InternetGateway EgressOnlyGateway ElasticIp;
        network: NatGateway VpcEndpoint SecurityGroup SecurityGroupRules FlowLog;
        iam: Role User InstanceProfile OidcProvider;
        eks: Cluster AutoMode LogGroup Key Addon AccessEntry AwsAuth IdentityProvider PodIdentity;
        compute: NodeGroup AutoScalingGroup LaunchTemplate PlacementGroup Schedule FargateProfile;
        compute: Queue EventRule;
        kube: Object JobRun LoadBalancer;
        dns: Certificate DnsRecord;
    }
    for address in graphs.iter().flat_map(Graph::addresses) {
        assert!(
            paths.contains_key(address.kind()),
            "{address} is missing above"
        );
    }
    let line =
        |(kind, paths)| format!("{kind}: {}", Vec::from_iter::<BTreeSet<_>>(paths).join(" "));
    assert_lines(paths.into_iter().map(line), include_str!("fields.txt"));
}

#[test]
fn paths_inside_fields() {
    macro_rules! lines {
        ($($module:ident::$part:ident),+) => {[$({
            let part = json!($module::$part::default());
            let keys = part.as_object().unwrap().keys().map(String::as_str);
            Vec::from_iter(keys.collect::<BTreeSet<_>>()).join(" ")
        }),+]};
    }
    let found = lines!(
        compute::BlockDevice,
        compute::MetadataOptions,
        compute::Interface,
        compute::Reservation,
        compute::HostNames,
        compute::Distribution,
        compute::Requirements,
        compute::LifecycleHook,
        compute::WarmPool,
        eks::Mapping
    );
    assert_lines(found, include_str!("inner_fields.txt"));
}

#[test]
fn kinds_that_are_in_no_plan_of_up() {
    use swept::Product;
    let names = [
        compute::JoinedNodes::NAME,
        kube::Served::NAME,
        swept::Instance::NAME,
        swept::LaunchTemplate::NAME,
        swept::InstanceProfile::NAME,
        swept::LoadBalancer::NAME,
        swept::TargetGroup::NAME,
        swept::ClassicLoadBalancer::NAME,
        swept::GuardDutyEndpoint::NAME,
        swept::Volume::NAME,
        swept::Interface::NAME,
        swept::Group::NAME,
        swept::AutoModeInstance::NAME,
        swept::AutoModeTemplate::NAME,
        swept::AutoModeProfile::NAME,
    ];
    assert_eq!(
        names.join(" "),
        "nodes served swept-instance swept-launch-template swept-instance-profile \
         swept-load-balancer swept-target-group swept-classic-load-balancer swept-vpc-endpoint \
         swept-volume swept-network-interface swept-security-group swept-auto-mode-instance \
         swept-auto-mode-launch-template swept-auto-mode-instance-profile"
    );
}

#[test]
fn long_names_are_cut_alike() {
    assert_eq!(
        fit("abcdefghij-klmnopqrstuvwxyz", 20),
        "abcdefghij-008ac0b7"
    );
    assert_eq!(
        unique(&["shop", "nodes/a_b", "eu-west-1"], 24),
        "shop-nodes-a-b-ae5cfa2c"
    );
}

#[test]
fn tags() {
    let case = everything();
    assert_eq!(
        json!(case.draft::<eks::Cluster>("main").tags),
        json!({
            "Name": "shop",
            "eksup:env": "shop",
            "eksup:address": "cluster/main",
            "eksup:zones": "eu-west-1a eu-west-1b",
            "eksup:delete-timeout": "45m",
            "eksup:max-pods": "stated",
        })
    );
    let role = case.draft::<iam::Role>("service-account/uploader");
    assert_eq!(
        json!(role.tags),
        json!({
            "Name": "shop-service-account/uploader",
            "eksup:env": "shop",
            "eksup:address": "role/service-account/uploader",
            "eksup:region": "eu-west-1",
        })
    );
    let addon = case.draft::<eks::Addon>("aws-ebs-csi-driver");
    assert_eq!(addon.tags["eksup:preserve"], "true");
    assert_eq!(
        case.draft::<eks::LogGroup>("cluster").tags["eksup:keep"],
        "true"
    );
    assert_eq!(
        case.draft::<eks::Key>("secrets").tags["eksup:deletion-window-days"],
        "30"
    );
    assert_eq!(
        iam::User::password_mark("a b\nc"),
        "encrypted to key ba7816bf"
    );
}

#[test]
fn names_of_what_takes_no_tags() {
    let case = everything();
    let inline = |key| Vec::from_iter(case.draft::<iam::Role>(key).permissions.inline.into_keys());
    assert_eq!(inline("karpenter"), ["eksup"]);
    assert_eq!(inline("service-account/uploader"), ["eksup-statements"]);
    assert_eq!(compute::Schedule::PREFIX, "eksup-");
}

#[test]
fn marks_on_kubernetes_objects() {
    let namespace = everything().draft::<kube::Object>("namespace/files");
    assert_eq!(
        namespace.manifest["metadata"],
        json!({
            "name": "files",
            "labels": {"app.kubernetes.io/managed-by": "eksup", "eksup/env": "shop"},
            "annotations": {"eksup/address": "k8s/namespace/files", "eksup/shape": "b45eadf4"},
        })
    );
}

/// Any other byte in user data would roll the nodes of everyone who upgrades eksup.
#[test]
fn launch_templates() {
    let case = everything();
    let [own, rocket] = ["own", "rocket"].map(|key| case.draft::<compute::LaunchTemplate>(key));
    assert_eq!(
        own.description.unwrap(),
        "AL2023_x86_64_STANDARD 1.36 ami-0123456789abcdef0"
    );
    let user_data = [own.data.user_data.unwrap(), rocket.data.user_data.unwrap()];
    assert_eq!(user_data.join("\n"), include_str!("user_data.txt"));
}
