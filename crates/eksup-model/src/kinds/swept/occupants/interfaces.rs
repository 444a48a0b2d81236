//! What a network interface stands for. Most services show in a VPC only through theirs.

use std::collections::BTreeSet;

use super::Occupant;
use crate::facts::ownership::{Owners, control_plane_of, is_of_listed_service};
use crate::facts::vpc::NetworkInterface;

/// How a service's descriptions start, and what it has in the VPC.
const SERVICES: [(&str, &str); 10] = [
    ("RDSNetworkInterface", "an RDS database"),
    ("Network interface for DBProxy", "an RDS proxy"),
    ("ElastiCache", "an ElastiCache cluster"),
    ("EFS mount target", "an EFS mount target"),
    ("AWS Lambda VPC ENI", "a Lambda function"),
    ("arn:aws:ecs:", "an ECS task"),
    ("ES ", "an OpenSearch domain"),
    ("RedshiftNetworkInterface", "a Redshift cluster"),
    ("Route 53 Resolver", "a Route 53 Resolver endpoint"),
    (
        "Network Interface for Transit Gateway",
        "a transit gateway attachment",
    ),
];

/// What is needed to tell the cluster's interfaces from others'.
pub(super) struct Surroundings<'a> {
    pub owners: &'a Owners<'a>,
    /// The ids of the instances that are judged themselves.
    pub instances: BTreeSet<&'a str>,
    /// The security groups that are ours or the cluster's.
    pub groups: Vec<String>,
    /// The subnets of the cluster's Fargate profiles, whoever made those.
    pub fargate_subnets: BTreeSet<String>,
}

impl Surroundings<'_> {
    /// `None` if the interface is the cluster's, or belongs to something that is judged itself.
    pub fn occupant(&self, interface: &NetworkInterface) -> Option<Occupant> {
        let NetworkInterface {
            id, description, ..
        } = interface;
        let (owners, env) = (self.owners, self.owners.env);
        let label = match description.as_str() {
            "" => format!("the network interface {id}"),
            _ => format!("the network interface {id} ({description})"),
        };
        let instance = interface.instance.as_deref();
        let service = (SERVICES.iter()).find(|(start, _)| description.starts_with(start));
        let owner = owners.of_interface(interface, &self.groups);
        // What another account has in a shared subnet is in none of this account's lists.
        let account = interface.account.as_ref().filter(|id| **id != env.account);

        let alone = if !owner.is_foreign() || instance.is_some_and(|id| self.instances.contains(id))
        {
            return None;
        } else if let Some((_, what)) = service {
            Occupant::new(
                format!("{what}, with {label},"),
                "delete it, or move it to another VPC",
            )
        } else if let Some(account) = account {
            Occupant::new(
                format!("{label} of the account {account}"),
                "ask that account to remove what owns it",
            )
        } else if let Some(cluster) = control_plane_of(interface) {
            Occupant::whole(&owners.of_neighbour(cluster), env)?
        } else if is_of_listed_service(interface)
            || (!interface.is_loose && self.may_be_fargate_pod(interface))
        {
            return None;
        } else if interface.is_loose {
            let command = format!("ec2 delete-network-interface --network-interface-id {id}");
            Occupant::removable(label, &command, env)
        } else {
            Occupant::new(label, "delete the resource that owns it, or move that")
        };
        Some(alone.or_whole(&owner, env).within(&interface.subnet))
    }

    /// AWS documents no mark for a Fargate pod's interface, only where it is put.
    fn may_be_fargate_pod(&self, interface: &NetworkInterface) -> bool {
        let description = interface.description.to_ascii_lowercase();
        (interface.subnet.as_ref()).is_some_and(|id| self.fargate_subnets.contains(id))
            && (description.contains("fargate")
                || interface.groups.iter().any(|id| self.groups.contains(id)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Environment;

    /// The name of the occupant that an interface in the cluster's own security group stands for.
    fn judge(description: &str, subnet: &str, account: &str) -> Option<String> {
        let env = Environment {
            name: "shop".to_owned(),
            region: "us-east-1".to_owned(),
            account: "1".to_owned(),
            cluster: None,
        };
        let surroundings = Surroundings {
            owners: &Owners::new(&env),
            instances: BTreeSet::new(),
            groups: vec!["sg-primary".to_owned()],
            fargate_subnets: ["subnet-fargate".to_owned()].into(),
        };
        let occupant = surroundings.occupant(&NetworkInterface {
            id: "eni-1".to_owned(),
            description: description.to_owned(),
            subnet: Some(subnet.to_owned()),
            account: Some(account.to_owned()),
            groups: vec!["sg-primary".to_owned()],
            ..NetworkInterface::default()
        });
        occupant.map(|occupant| occupant.what)
    }

    #[test]
    fn the_clusters_own_interfaces_stand_for_nothing() {
        for description in ["Amazon EKS shop", "aws-K8S-i-1", "aws-k8s-branch-eni"] {
            assert_eq!(judge(description, "subnet-a", "1"), None);
        }
        assert_eq!(judge("ELB app/just-deleted/1", "subnet-a", "1"), None);
        assert_eq!(judge("", "subnet-fargate", "1"), None);
    }

    #[test]
    fn the_clusters_security_group_does_not_hide_a_stranger() {
        for (description, subnet, account, start) in [
            ("RDSNetworkInterface", "subnet-fargate", "1", "an RDS"),
            (
                "Amazon EKS shop-2",
                "subnet-fargate",
                "1",
                "the EKS cluster",
            ),
            ("ELB app/theirs/1", "subnet-a", "2", "the network interface"),
            ("", "subnet-a", "1", "the network interface eni-1"),
        ] {
            assert!(
                judge(description, subnet, account)
                    .unwrap()
                    .starts_with(start)
            );
        }
    }
}
