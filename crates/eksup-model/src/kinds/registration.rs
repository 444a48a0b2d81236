//! The list of kinds. The providers, the plan's headings and the IAM policy all follow from it.

use eksup_engine::{Kind, Provider, Registry};

use super::{Section, compute, dns, eks, helm, iam, kube, network, swept};
use crate::permissions::Policy;

/// What a kind states beyond what the engine needs. A check is no resource, so it states none of it.
pub(crate) trait Registered: Kind {
    /// Its heading in a plan.
    const SECTION: Section;

    /// Adds the IAM actions that its provider needs for this file.
    fn permissions(policy: &mut Policy<'_>);

    /// Whether the one with this key serves the cluster itself, and so goes under that heading.
    fn is_system(_key: &str) -> bool {
        false
    }
}

/// A [`Registered`] kind with its type hidden.
pub(crate) struct Registration {
    pub name: &'static str,
    pub section: Section,
    pub permissions: fn(&mut Policy<'_>),
    pub is_system: fn(&str) -> bool,
}

impl Registration {
    pub(super) const fn of<K: Registered>() -> Self {
        Self {
            name: K::NAME,
            section: K::SECTION,
            permissions: K::permissions,
            is_system: K::is_system,
        }
    }
}

/// Each function's bounds ask its provider for the I/O half of every kind in its list.
macro_rules! register {
    ($($provide:ident { $($module:ident: $($kind:ident)+;)+ })+) => {
        const MANAGED: &[Registration] = &[$($($(Registration::of::<$module::$kind>(),)+)+)+];

        $(pub fn $provide<P>(provider: &P, registry: &mut Registry)
        where
            P: Clone $($(+ Provider<$module::$kind>)+)+,
        {
            $($(registry.provide::<$module::$kind>(provider.clone());)+)+
        })+
    };
}

register! {
    provide_aws {
        network: Vpc VpcRange Subnet RouteTable Route InternetGateway EgressOnlyGateway;
        network: ElasticIp NatGateway VpcEndpoint SecurityGroup SecurityGroupRules FlowLog;
        iam: Role User InstanceProfile OidcProvider;
        eks: Cluster AutoMode LogGroup Key Addon AccessEntry IdentityProvider PodIdentity;
        compute: LaunchTemplate PlacementGroup NodeGroup AutoScalingGroup Schedule FargateProfile;
        compute: Queue EventRule;
        kube: LoadBalancer;
        dns: Certificate DnsRecord;
    }
    provide_kubernetes {
        eks: AwsAuth;
        kube: Object JobRun;
        helm: Release;
    }
}

pub fn managed() -> impl Iterator<Item = &'static str> {
    MANAGED.iter().map(|kind| kind.name)
}

pub(crate) fn all() -> impl Iterator<Item = &'static Registration> {
    MANAGED.iter().chain(swept::PRODUCTS)
}
