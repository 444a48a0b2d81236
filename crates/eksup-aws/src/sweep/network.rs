//! What pins subnets and the VPC after a cluster: interfaces, security groups and GuardDuty's endpoint.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_ec2::types::Filter;
use eksup_engine::{Live, Removal, Result, Step};
use eksup_model::facts::ownership::{Owner, is_controllers_rule};
use eksup_model::facts::vpc::{self, NetworkInterface};
use eksup_model::kinds::network::{SecurityGroup, Subnet};
use eksup_model::kinds::swept::{Group, GuardDutyEndpoint, Interface, Swept};

use super::{Found, Scope, ScopedSweeper, found};
use crate::Aws;
use crate::ec2::{Edit, filter};
use crate::error::OrFault;

pub(super) struct Interfaces;

#[async_trait]
impl ScopedSweeper for Interfaces {
    type Product = Interface;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<Interface>> {
        let leaked = aws.leaked_interfaces(scope.in_vpcs()).await?;
        let each = (leaked.into_iter())
            .map(|one| found(one.id.clone(), one.id, Swept::new(one.description), false));
        Ok(each.collect())
    }

    async fn delete(&self, aws: &Aws, id: &str, _step: &Step) -> Result<Removal> {
        let sent = aws
            .ec2()
            .delete_network_interface()
            .network_interface_id(id)
            .send()
            .await;
        sent.lagging_on(&["InvalidNetworkInterface.InUse"])
            .none_on(&["InvalidNetworkInterfaceID.NotFound"])?;
        Ok(Removal::Gone)
    }
}

impl Aws {
    pub(crate) async fn delete_leaked_interfaces(
        &self,
        subnet_id: &str,
        step: &Step,
    ) -> Result<()> {
        for interface in self
            .leaked_interfaces(filter("subnet-id", [subnet_id]))
            .await?
        {
            Interfaces.delete(self, &interface.id, step).await?;
        }
        Ok(())
    }

    /// Takes GuardDuty's endpoint out of a subnet of ours. One that has no other subnet is deleted,
    /// because it would serve nothing and keep GuardDuty from making another.
    pub(crate) async fn evict_guardduty(&self, subnet: &Live<Subnet>, step: &Step) -> Result<()> {
        let in_vpc = [filter("vpc-id", [&subnet.spec.vpc_id])];
        let mut endpoints = self.vpc_endpoints(&in_vpc).await?;
        endpoints.retain(|endpoint| {
            self.owners().of_endpoint(endpoint) == Owner::GuardDuty
                && endpoint.subnets.contains(&subnet.id)
                && endpoint.is_available()
        });
        for endpoint in endpoints {
            let id = endpoint.id;
            if endpoint.subnets.len() > 1 {
                self.remove_endpoint_subnet(&id, &subnet.id).await?;
                step.notice(format!("took GuardDuty's endpoint {id} out of it"));
            } else {
                self.delete_endpoint(&id).await?;
                step.notice(format!(
                    "deleted GuardDuty's endpoint {id}, which had no other subnet"
                ));
            }
        }
        Ok(())
    }

    /// The cluster's interfaces that are attached to nothing. The others go with their instances.
    async fn leaked_interfaces(&self, place: Filter) -> Result<Vec<NetworkInterface>> {
        let mut loose = self
            .interfaces(&[place, filter("status", ["available"])])
            .await?;
        loose.retain(|one| one.is_loose);
        let vpc_ids: BTreeSet<_> = loose.iter().map(|one| one.vpc_id.clone()).collect();
        if !vpc_ids.is_empty() {
            let groups = self.going_group_ids(&[filter("vpc-id", vpc_ids)]).await?;
            loose.retain(|interface| {
                self.owners().of_interface(interface, &groups) == Owner::OurCluster
            });
        }
        Ok(loose)
    }
}

pub(super) struct Groups;

#[async_trait]
impl ScopedSweeper for Groups {
    type Product = Group;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<Group>> {
        let is_swept = |group: &vpc::SecurityGroup| match aws.owners().of_group(group) {
            // One that we made for the controller goes as the environment's own.
            Owner::OurCluster => aws.env.key_of::<SecurityGroup>(&group.tags).is_none(),
            Owner::GuardDuty => scope.own_vpc_ids.contains(&group.vpc_id),
            _ => false,
        };
        let all = aws.security_groups(&[scope.in_vpcs()]).await?;
        // eksctl's groups, which stay with their VPC, have rules that name the primary group.
        let pinning = |id: &String| {
            let mut others = all
                .iter()
                .filter(|other| scope.is_adopted && aws.owners().of_group(other).is_foreign());
            others.find(|other| {
                (other.permissions.iter())
                    .any(|one| one.rule.peer == *id && !is_controllers_rule(one))
            })
        };
        let each = all.iter().filter(|group| is_swept(group)).map(|group| {
            let mut spec = Swept::new(&group.name);
            if let Some(other) =
                pinning(&group.id).filter(|_| !aws.owners().is_classic_group(group))
            {
                spec = spec.kept_because(format!(
                    "{} stays, because a rule of {}, which is not this environment's, names it",
                    group.id, other.id
                ));
            }
            found(group.id.clone(), group.id.clone(), spec, false)
        });
        Ok(each.collect())
    }

    /// First revokes the rules that name it: any in the cluster's groups, and in others' groups only
    /// those that a controller put there.
    async fn delete(&self, aws: &Aws, id: &str, step: &Step) -> Result<Removal> {
        let Some(group) = aws.security_group(id).await? else {
            return Ok(Removal::Gone);
        };
        let (owners, vpc_id) = (aws.owners(), &group.vpc_id);
        // The cloud provider leaves its rule without a description, and opens every protocol.
        let is_classic = owners.is_classic_group(&group);
        for other in aws.security_groups(&[filter("vpc-id", [vpc_id])]).await? {
            let is_clusters = owners.of_group(&other) == Owner::OurCluster;
            let mut pinning = other.permissions;
            pinning.retain(|one| {
                let by_controller =
                    is_controllers_rule(one) || (is_classic && one.rule.protocol == "-1");
                one.rule.peer == id && (by_controller || is_clusters)
            });
            if other.id != id {
                aws.edit_rules(&other.id, Edit::Revoke, &pinning).await?;
            }
        }
        aws.delete_security_group(id, vpc_id, step).await
    }
}

/// Only in a VPC of our own. In a shared one it serves others' workloads too.
pub(super) struct GuardDutyEndpoints;

#[async_trait]
impl ScopedSweeper for GuardDutyEndpoints {
    type Product = GuardDutyEndpoint;

    async fn find(&self, aws: &Aws, scope: &Scope) -> Result<Found<GuardDutyEndpoint>> {
        if scope.own_vpc_ids.is_empty() {
            return Ok(Vec::new());
        }
        let all = aws
            .vpc_endpoints(&[filter("vpc-id", &scope.own_vpc_ids)])
            .await?;
        let each = (all.iter())
            .filter(|one| aws.owners().of_endpoint(one) == Owner::GuardDuty)
            .map(|one| {
                let spec = Swept::new(&one.service_name);
                found(one.id.clone(), one.id.clone(), spec, one.is_deleting())
            });
        Ok(each.collect())
    }

    async fn delete(&self, aws: &Aws, id: &str, _step: &Step) -> Result<Removal> {
        aws.delete_endpoint(id).await
    }
}
