//! Networks and identities that are slow or impossible to build in the sandbox.

use std::collections::BTreeMap;

use eksup_engine::Fault;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::observations::*;
use super::{CheckStatus, Link, diagnose};
use crate::facts::vpc::*;
use crate::kinds::network::{Direction, Rule};

const ROLE: &str = "arn:aws:iam::111122223333:role/team/node";
const ISSUER: &str = "oidc.example/id/1";

/// A healthy cluster, as parts to break.
struct Case {
    cluster: Cluster,
    tables: Vec<RouteTable>,
    nat: NatGateway,
    gateways: Vec<String>,
    endpoints: Vec<VpcEndpoint>,
    acls: Vec<NetworkAcl>,
    kind: PoolKind,
    role: Role,
    entry: Option<AccessEntry>,
    aws_auth: Reading<AwsAuth>,
    cni_role: Option<String>,
    audiences: Option<Vec<String>>,
}

fn names(all: &[&str]) -> Vec<String> {
    all.iter().map(ToString::to_string).collect()
}

fn table(subnet: &str, target: &str) -> RouteTable {
    let route = Route {
        destination: "0.0.0.0/0".to_owned(),
        target: target.to_owned(),
        ..Route::default()
    };
    RouteTable {
        id: format!("rtb-{subnet}"),
        subnets: [(subnet.to_owned(), String::new())].into(),
        routes: Vec::from_iter((!target.is_empty()).then_some(route)),
        ..RouteTable::default()
    }
}

fn allow(action: &str, principal: Value) -> Value {
    json!({"Effect": "Allow", "Action": action, "Principal": principal, "Resource": "*"})
}

fn none<T>() -> Reading<Vec<T>> {
    Reading::of(Vec::new())
}

impl Case {
    fn healthy() -> Self {
        let services =
            json!({"Service": ["ec2.amazonaws.com.cn", "eks-fargate-pods.amazonaws.com"]});
        Self {
            cluster: Cluster {
                status: "ACTIVE".to_owned(),
                subnets: names(&["private"]),
                own_group: Some("sg".to_owned()),
                has_private_endpoint: true,
                reads_access_entries: true,
                oidc_issuer: Some(ISSUER.to_owned()),
                ..Cluster::default()
            },
            tables: vec![table("private", "nat-1"), table("public", "igw-1")],
            nat: NatGateway {
                id: "nat-1".to_owned(),
                state: "available".to_owned(),
                subnet: Some("public".to_owned()),
                ..NatGateway::default()
            },
            gateways: names(&["igw-1"]),
            endpoints: Vec::new(),
            acls: Vec::new(),
            kind: PoolKind::Managed,
            role: Role {
                arn: ROLE.to_owned(),
                trust: vec![allow("sts:AssumeRole", services)],
                statements: vec![allow("ec?:*", Value::Null)],
                ..Role::default()
            },
            entry: Some(AccessEntry {
                kind: "EC2_LINUX".to_owned(),
                created_at: Timestamp::UNIX_EPOCH,
            }),
            aws_auth: Reading::of(AwsAuth::Roles(Vec::new())),
            cni_role: None,
            audiences: Some(names(&["sts.amazonaws.com"])),
        }
    }

    fn only_endpoints(&mut self) {
        self.tables[0] = table("private", "");
        let endpoint = |service: &str| VpcEndpoint {
            service: service.to_owned(),
            kind: "Interface".to_owned(),
            state: "available".to_owned(),
            has_private_dns: true,
            route_tables: names(&["rtb-private"]),
            subnets: names(&["private"]),
            groups: names(&["sg"]),
            ..VpcEndpoint::default()
        };
        self.endpoints = ["s3", "ec2", "ecr.api", "ecr.dkr"].map(endpoint).into();
        self.endpoints[0].kind = "Gateway".to_owned();
    }

    fn mapped_as(&mut self, arn: &str) {
        self.entry = None;
        self.cluster.reads_aws_auth = true;
        self.aws_auth = Reading::of(AwsAuth::Roles(vec![MappedRole {
            arn: arn.to_owned(),
            groups: names(&["system:nodes"]),
        }]));
    }

    fn cni_through_irsa(&mut self, trusted_account: &str) {
        let provider = format!("arn:aws:iam::111122223333:oidc-provider/{ISSUER}");
        let mut trust = allow(
            "sts:AssumeRoleWithWebIdentity",
            json!({"Federated": provider}),
        );
        trust["Condition"]["StringEquals"][format!("{ISSUER}:sub")] =
            format!("system:serviceaccount:kube-system:{trusted_account}").into();
        self.role.trust.push(trust);
        self.cni_role = Some(ROLE.to_owned());
    }

    fn observations(self) -> Observations {
        let subnet = |(id, cidr): (&str, &str)| Subnet {
            id: id.to_owned(),
            cidr: cidr.parse().ok(),
            free_addresses: 200,
            ..Subnet::default()
        };
        let admit = |(direction, peer): (_, &str)| Permission {
            rule: Rule {
                direction,
                protocol: "-1".to_owned(),
                ports: None,
                peer: peer.to_owned(),
            },
            description: None,
        };
        let peers = [
            (Direction::Ingress, "sg"),
            (Direction::Egress, "sg"),
            (Direction::Egress, "0.0.0.0/0"),
        ];
        let network = Network {
            dns: Reading::of(Dns {
                support: true,
                hostnames: true,
                servers: Vec::new(),
            }),
            subnets: Reading::of(
                [("private", "10.0.1.0/24"), ("public", "10.0.2.0/24")]
                    .map(subnet)
                    .into(),
            ),
            route_tables: Reading::of(self.tables),
            nat_gateways: Reading::of(vec![self.nat]),
            internet_gateways: Reading::of(self.gateways),
            endpoints: Reading::of(self.endpoints),
            acls: Reading::of(self.acls),
            security_groups: Reading::of(vec![SecurityGroup {
                id: "sg".to_owned(),
                permissions: peers.map(admit).into(),
                ..SecurityGroup::default()
            }]),
        };
        let pool = Pool {
            kind: self.kind,
            name: "main".to_owned(),
            status: None,
            issues: Vec::new(),
            subnets: names(&["private"]),
            role: Reading::of(Some(ROLE.to_owned())),
            launch: Reading::of(Some(Launch {
                groups: names(&["sg"]),
                ..Launch::default()
            })),
            instances: none(),
            scaling: Reading::of(None),
        };
        let cni = Workload {
            is_daemon_set: true,
            namespace: SYSTEM_NAMESPACE.to_owned(),
            name: CNI.to_owned(),
            annotated_role: self.cni_role,
            ..Workload::default()
        };
        Observations {
            domains: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            apps: Ok(Vec::new()),
            cluster: self.cluster,
            secret_copies: none(),
            infrastructure: Infrastructure {
                network,
                pools: vec![Reading::of(vec![pool])],
                addons: none(),
                associations: none(),
                balancers: none(),
            },
            kubernetes: Kubernetes {
                nodes: none(),
                aws_auth: self.aws_auth,
                workloads: Reading::of(vec![cni]),
                ingresses: none(),
                ingress_classes: none(),
                services: none(),
                auto_mode: none(),
            },
            identities: Identities {
                roles: BTreeMap::from([(ROLE.to_owned(), Reading::of(Some(self.role)))]),
                access_entries: BTreeMap::from([(ROLE.to_owned(), Reading::of(self.entry))]),
                oidc_audiences: Reading::of(self.audiences),
            },
        }
    }
}

/// The checks that do not pass after `change`.
fn faults(change: impl FnOnce(&mut Case)) -> Vec<(CheckStatus, Link)> {
    let mut case = Case::healthy();
    change(&mut case);
    let checks = diagnose(&case.observations()).checks.into_iter();
    checks
        .map(|check| (check.status, check.link))
        .filter(|(status, _)| *status != CheckStatus::Ok)
        .collect()
}

#[track_caller]
fn passes(change: impl FnOnce(&mut Case)) {
    assert_eq!(faults(change), []);
}

#[track_caller]
fn breaks(link: Link, change: impl FnOnce(&mut Case)) {
    assert_eq!(faults(change), [(CheckStatus::Broken, link)]);
}

#[test]
fn other_routes_to_the_internet_raise_no_alarm() {
    passes(|_| {});
    passes(|case| case.tables[0] = table("private", "tgw-1"));
    passes(|case| case.tables[1] = table("public", "vpce-firewall"));
    passes(|case| case.nat.subnet = None);
    passes(Case::only_endpoints);
    passes(|case| {
        case.tables[0].subnets.clear();
        case.tables[0].is_main = true;
    });
    passes(|case| {
        case.nat.is_private = true;
        case.tables[1] = table("public", "tgw-1");
    });
}

#[test]
fn gateways_that_lead_nowhere() {
    breaks(Link::Gateway, |case| case.gateways.clear());
    breaks(Link::Nat, |case| case.nat.state = "failed".to_owned());
    breaks(Link::Nat, |case| case.nat.is_private = true);
    breaks(Link::Nat, |case| {
        case.nat.is_private = true;
        case.tables[1] = table("public", "nat-1");
    });
}

#[test]
fn a_vpc_without_a_route_to_the_internet_needs_more() {
    let isolated = |change: fn(&mut Case)| {
        move |case: &mut Case| {
            case.only_endpoints();
            change(case);
        }
    };
    breaks(
        Link::VpcEndpoint,
        isolated(|case| case.endpoints[0].route_tables.clear()),
    );
    breaks(
        Link::VpcEndpoint,
        isolated(|case| case.endpoints[2].has_private_dns = false),
    );
    breaks(
        Link::VpcEndpoint,
        isolated(|case| case.cni_through_irsa(CNI)),
    );
    let behind_hub = faults(|case| {
        case.tables[0] = table("private", "tgw-1");
        case.tables[0].routes[0].destination = "10.0.0.0/8".to_owned();
    });
    assert_eq!(behind_hub, [(CheckStatus::Warning, Link::VpcEndpoint)]);
    breaks(
        Link::ClusterEndpoint,
        isolated(|case| case.cluster.has_private_endpoint = false),
    );
    passes(isolated(|case| {
        case.kind = PoolKind::Fargate;
        case.entry.as_mut().unwrap().kind = "FARGATE_LINUX".to_owned();
        case.endpoints.remove(1);
    }));
}

#[test]
fn the_acl_of_the_nat_gateways_subnet_counts() {
    let allowing = |cidr: &'static str| {
        move |case: &mut Case| {
            let entry = |is_egress| AclEntry {
                number: 100,
                is_egress,
                allows: true,
                cidr: cidr.parse().unwrap(),
                ports: 0..=65_535,
            };
            case.acls.push(NetworkAcl {
                id: "acl".to_owned(),
                subnets: names(&["public"]),
                entries: vec![entry(true), entry(false)],
                ..NetworkAcl::default()
            });
        }
    };
    passes(allowing("0.0.0.0/0"));
    breaks(Link::NetworkAcl, allowing("10.0.0.0/16"));
}

#[test]
fn admission() {
    passes(|case| case.mapped_as("arn:aws:iam::111122223333:role/node"));
    breaks(Link::NodeAccess, |case| case.mapped_as(ROLE));
    breaks(Link::NodeAccess, |case| case.kind = PoolKind::Fargate);
    breaks(Link::NodeAccess, |case| {
        case.role.created_at = Timestamp::MAX
    });
    let unread = faults(|case| {
        case.mapped_as(ROLE);
        case.aws_auth = Err(Fault::fatal("denied")).into();
    });
    assert_eq!(unread, [(CheckStatus::Unknown, Link::NodeAccess)]);
}

#[test]
fn roles() {
    breaks(Link::NodeRole, |case| {
        case.role.boundary = Some(vec![allow("ec2:*", Value::Null)])
    });
    breaks(Link::NodeRole, |case| case.role.trust.clear());
    passes(|case| case.cni_through_irsa(CNI));
    breaks(Link::Cni, |case| case.cni_through_irsa("another"));
    breaks(Link::Cni, |case| {
        case.cni_through_irsa(CNI);
        case.audiences = None;
    });
}

#[test]
fn user_data_of_an_earlier_cluster() {
    let cluster = Cluster {
        name: "prod".to_owned(),
        endpoint: Some("https://NEW.eks.amazonaws.com".to_owned()),
        ..Cluster::default()
    };
    let of = |text| UserData::of(text, &cluster);
    assert_eq!(
        of("name: prod\napiServerEndpoint: https://NEW.eks.amazonaws.com"),
        UserData::NamesCluster
    );
    assert_eq!(
        of("name: prod\napiServerEndpoint: https://OLD.eks.amazonaws.com"),
        UserData::NamesOtherEndpoint
    );
    assert_eq!(of("/etc/eks/bootstrap.sh prod"), UserData::NamesCluster);
    assert_eq!(of(""), UserData::NamesNoCluster);
}
