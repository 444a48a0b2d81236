//! EC2's Describe calls, with every page followed. Filters select, whoever made the resource.
//!
//! Single resources are read through a filter too: it answers an unknown id with nothing, where a
//! list of ids answers with an error that differs for each type.

use aws_sdk_ec2::types::{self as sdk, Filter};
use eksup_engine::Result;
use eksup_model::facts::vpc;

use super::{convert, filter};
use crate::Account;
use crate::error::OrFault;

macro_rules! describers {
    ($($name:ident: $operation:ident.$set_filters:ident $(.$option:ident)? -> $item:ty $(, by $convert:ident)?;)*) => {
        impl Account {$(
            pub(crate) async fn $name(&self, filters: &[Filter]) -> Result<Vec<$item>> {
                let request = self.ec2().$operation().$set_filters(Some(filters.to_vec()));
                $(let request = request.$option(true);)?
                // The SDK's futures are large, and many of these are awaited side by side.
                let found = Box::pin(all!(request)).await?;
                $(let found = found.iter().map(convert::$convert).collect();)?
                Ok(found)
            }
        )*}
    };
}

// By default, EC2 leaves out what a service such as Auto Mode manages, though that bills and pins subnets.
describers! {
    egress_only_gateways: describe_egress_only_internet_gateways.set_filters -> sdk::EgressOnlyInternetGateway;
    flow_logs: describe_flow_logs.set_filter -> sdk::FlowLog;
    interfaces: describe_network_interfaces.set_filters.include_managed_resources -> vpc::NetworkInterface, by interface;
    internet_gateways: describe_internet_gateways.set_filters -> sdk::InternetGateway;
    launch_templates: describe_launch_templates.set_filters.include_managed_resources -> sdk::LaunchTemplate;
    listed_endpoints: describe_vpc_endpoints.set_filters -> sdk::VpcEndpoint;
    listed_subnets: describe_subnets.set_filters -> sdk::Subnet;
    nat_gateways: describe_nat_gateways.set_filter -> vpc::NatGateway, by nat_gateway;
    network_acls: describe_network_acls.set_filters -> vpc::NetworkAcl, by network_acl;
    reservations: describe_instances.set_filters.include_managed_resources -> sdk::Reservation;
    route_tables: describe_route_tables.set_filters -> vpc::RouteTable, by route_table;
    security_groups: describe_security_groups.set_filters -> vpc::SecurityGroup, by security_group;
    volumes: describe_volumes.set_filters.include_managed_resources -> sdk::Volume;
    vpcs: describe_vpcs.set_filters -> vpc::Vpc, by vpc;
}

impl Account {
    pub(crate) async fn instances(&self, filters: &[Filter]) -> Result<Vec<vpc::Instance>> {
        let reservations = self.reservations(filters).await?;
        let found = reservations.iter().flat_map(sdk::Reservation::instances);
        Ok(found.map(convert::instance).collect())
    }

    pub(crate) async fn subnets(&self, filters: &[Filter]) -> Result<Vec<vpc::Subnet>> {
        let listed = self.listed_subnets(filters).await?;
        let all = listed.iter().map(|one| vpc::Subnet {
            is_shared: one.owner_id().is_some_and(|owner| owner != self.id()),
            ..convert::subnet(one)
        });
        Ok(all.collect())
    }

    /// Without the deleted ones, which stay listed for a while.
    pub(crate) async fn vpc_endpoints(&self, filters: &[Filter]) -> Result<Vec<vpc::VpcEndpoint>> {
        let listed = self.listed_endpoints(filters).await?;
        let all = (listed.iter()).map(|one| convert::endpoint(one, self.region()));
        Ok(all.filter(|endpoint| endpoint.state != "deleted").collect())
    }

    pub(crate) async fn security_group(&self, id: &str) -> Result<Option<vpc::SecurityGroup>> {
        let by_id = [filter("group-id", [id])];
        Ok(self.security_groups(&by_id).await?.pop())
    }

    /// This call has no pages.
    pub(crate) async fn addresses(&self, filters: &[Filter]) -> Result<Vec<sdk::Address>> {
        let request = self
            .ec2()
            .describe_addresses()
            .set_filters((!filters.is_empty()).then(|| filters.to_vec()));
        Ok(request
            .send()
            .await
            .or_fault()?
            .addresses
            .unwrap_or_default())
    }
}

/// For the calls whose token the SDK leaves empty. It is new for each attempt, because EC2 answers
/// an old token with its old resource even after that is deleted.
pub(super) fn client_token() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(32)
        .collect()
}
