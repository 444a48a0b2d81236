//! Telling the environment's resources from others' by their tags, for any type that has some.

use aws_sdk_ec2::types as ec2;
use aws_sdk_eks::types as eks;
use aws_sdk_iam::types as iam;
use eksup_engine::{Kind, Live};
use eksup_model::Tags;
use eksup_model::facts::vpc;
use eksup_model::tags::ENVIRONMENT;

use crate::Aws;

pub(crate) trait Tagged {
    fn plain_tags(&self) -> Tags;
}

/// Each service has its own form of tags.
macro_rules! tagged {
    ($(|$found:ident| $tags:expr => $($item:ty),+;)*) => {$($(
        impl Tagged for $item {
            fn plain_tags(&self) -> Tags {
                let $found = self;
                $tags
            }
        }
    )+)*};
}

tagged! {
    |tags| tags.clone() => Tags;
    |found| found.tags.clone() =>
        vpc::LoadBalancer, vpc::NatGateway, vpc::RouteTable, vpc::SecurityGroup, vpc::Subnet,
        vpc::Vpc, vpc::VpcEndpoint;
    |found| crate::ec2::tags_of(found.tags()) =>
        ec2::Address, ec2::EgressOnlyInternetGateway, ec2::FlowLog, ec2::InternetGateway, ec2::LaunchTemplate,
        ec2::PlacementGroup;
    |found| crate::eks::tags_of(found.tags()) =>
        eks::Addon, eks::FargateProfile, eks::Nodegroup, eks::OidcIdentityProviderConfig,
        eks::PodIdentityAssociation;
    |found| crate::iam::tags_of(found.tags()) => iam::Role, iam::User;
}

impl<T: Tagged> Tagged for &T {
    fn plain_tags(&self) -> Tags {
        T::plain_tags(self)
    }
}

impl Aws {
    /// Its key, if it is this environment's resource of the kind `K`.
    pub(crate) fn key_of<K: Kind>(&self, found: impl Tagged) -> Option<String> {
        self.env.key_of::<K>(&found.plain_tags())
    }

    /// Those of `found` that are this environment's resources of the kind `K`.
    pub(crate) fn ours<T: Tagged, K: Kind>(
        &self,
        found: &[T],
        live: impl Fn(String, &T) -> Live<K>,
    ) -> Vec<Live<K>> {
        let keyed = |item| Some(live(self.key_of::<K>(item)?, item));
        found.iter().filter_map(keyed).collect()
    }

    /// Says who has a name that AWS keeps unique, unless it is the resource that is wanted. `found`
    /// is the resource that has the name, if one does.
    pub(crate) fn name_conflict<K: Kind>(
        &self,
        what: &str,
        found: Option<impl Tagged>,
        wanted: &Tags,
    ) -> Option<String> {
        let found = found?.plain_tags();
        let other = found
            .get(ENVIRONMENT)
            .filter(|name| **name != self.env.name);
        match self.key_of::<K>(&found) {
            None => Some(format!(
                "{what} already exists, and is not this environment's{}",
                other
                    .map(|name| format!(": it belongs to the environment {name}"))
                    .unwrap_or_default()
            )),
            own if own == self.key_of::<K>(wanted) => None,
            Some(key) => Some(format!("{what} is still in use as {}/{key}", K::NAME)),
        }
    }
}
