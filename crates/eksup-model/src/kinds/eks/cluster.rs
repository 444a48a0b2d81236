use std::time::Duration;

use eksup_config::{Seconds, Timeouts};
use eksup_engine::{
    Effect, FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage, Usual, unknown,
};
use ipnet::IpNet;
use serde_json::json;

use super::AutoMode;
use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages};

/// Tells `down`, which may run without the file.
const DELETE_TIMEOUT_TAG: &str = "eksup:delete-timeout";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub name: String,
    pub version: String,
    pub role_arn: String,
    pub vpc_id: String,
    pub subnets: Vec<String>,
    pub security_groups: Vec<String>,
    /// `ipv4` or `ipv6`.
    pub ip_family: String,
    pub service_cidr: Option<String>,
    pub public_access: bool,
    pub private_access: bool,
    /// Empty for everyone.
    pub public_access_cidrs: Vec<String>,
    pub log_types: Vec<String>,
    pub authentication_mode: String,
    pub upgrade_policy: String,
    pub deletion_protection: bool,
    /// `None` where the file does not say, here and in `tier`. See [`Self::settle_switches`].
    pub zonal_shift: Option<bool>,
    pub tier: Option<String>,
    pub key_arn: Option<String>,
    /// The tags on the security group that EKS makes.
    pub primary_group_tags: Tags,
    pub tags: Tags,
    /// What it is made with, or has now. Changes are those of the resource [`AutoMode`].
    pub auto_mode: AutoMode,
    /// EKS is to install its self-managed copies of the core add-ons as it makes the cluster.
    pub bootstraps_addons: bool,
    /// Upgrade although one of EKS's insights objects.
    pub force_upgrade: bool,
    /// How long to wait for what is about to be done to it.
    pub deadline: Duration,
}

#[derive(Clone, Debug)]
pub struct ClusterOutput {
    pub arn: String,
    pub endpoint: String,
    /// Base64 of the PEM.
    pub certificate_authority: String,
    /// The IPv4 or IPv6 range of its Services.
    pub service_cidr: String,
    /// The security group that EKS makes.
    pub primary_group: String,
    /// The URL of its OIDC issuer.
    pub issuer: String,
}

impl Cluster {
    /// The key of an environment's only cluster.
    pub const KEY: &str = "main";
    /// Holds the key of the principal who made it, and whom EKS therefore made an admin.
    pub const CREATOR_TAG: &str = "eksup:creator";
    /// In the only order that a cluster can move through them.
    pub const AUTHENTICATION_MODES: [&str; 3] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];

    pub const STANDARD_TIER: &str = "standard";

    /// The ranges, unless they admit everyone.
    pub fn restricting(mut ranges: Vec<String>) -> Vec<String> {
        let limits_ipv6 = |range: &String| range.contains(':') && range != "::/0";
        if ranges.iter().any(|range| range == "0.0.0.0/0") && !ranges.iter().any(limits_ipv6) {
            ranges.clear();
        }
        ranges
    }

    pub fn reads_aws_auth(&self) -> bool {
        self.authentication_mode != "API"
    }

    pub fn has_access_entries(&self) -> bool {
        self.authentication_mode != "CONFIG_MAP"
    }

    pub fn delete_deadline(tags: &Tags) -> Duration {
        let given = tags
            .get(DELETE_TIMEOUT_TAG)
            .and_then(|text| text.parse().ok());
        given.unwrap_or(Timeouts::default().delete).duration()
    }

    pub(crate) fn delete_deadline_tag(timeout: Seconds) -> Option<(String, String)> {
        (timeout != Timeouts::default().delete)
            .then(|| (DELETE_TIMEOUT_TAG.to_owned(), timeout.to_string()))
    }

    /// A switch that the file names is held to its value, and one that leaves the file goes back to
    /// EKS's default. One that it never named is left to whoever set it.
    fn settle_switches(
        &self,
        live: &Self,
        last_applied: &LastApplied,
        changes: &mut Vec<FieldChange>,
    ) {
        let switches = [
            (
                "zonalShift",
                json!(self.zonal_shift),
                json!(live.zonal_shift),
                json!(false),
            ),
            (
                "tier",
                json!(self.tier),
                json!(live.tier),
                json!(Self::STANDARD_TIER),
            ),
        ];
        for (path, named, found, default) in switches {
            changes.retain(|change| !change.is(path));
            let is_ours = !named.is_null() || last_applied.values.contains_key(path);
            let [wanted, found] =
                [named, found].map(|one| if one.is_null() { default.clone() } else { one });
            if is_ours && wanted != found {
                changes.push(FieldChange::new(path, found, wanted));
            }
        }
    }

    /// Why a field that can change cannot change in this direction.
    fn one_way(&self, live: &Self, path: &str) -> Option<&'static str> {
        let rank = |cluster: &Self| {
            let mut modes = Self::AUTHENTICATION_MODES.iter();
            modes.position(|mode| *mode == cluster.authentication_mode)
        };
        match path {
            "encryptionKey" if live.key_arn.is_some() => {
                Some("once Secrets are encrypted with a key, it cannot be changed or removed")
            }
            "authenticationMode" if rank(self) < rank(live) => {
                Some("EKS never goes back to the aws-auth ConfigMap; use `access.entries`")
            }
            _ => None,
        }
    }

    /// Whether its ranges hold an address that those of `other` do not.
    fn admits_more_than(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|cluster| {
            let ranges = cluster.public_access_cidrs.iter();
            IpNet::aggregate(&ranges.filter_map(|range| range.parse().ok()).collect())
        });
        let is_covered = |range: &IpNet| others.iter().any(|other| other.contains(range));
        !others.is_empty() && (own.is_empty() || !own.iter().all(is_covered))
    }

    fn exposes_more_than(&self, before: &Self) -> Option<String> {
        let spell = |cluster: &Self| match &cluster.public_access_cidrs[..] {
            [] => "the whole internet (0.0.0.0/0)".to_owned(),
            ranges => ranges.join(", "),
        };
        match (before.public_access, self.public_access) {
            (false, true) => Some(format!(
                "the Kubernetes API gets a public endpoint, which is open to {}",
                spell(self)
            )),
            (true, true) if self.admits_more_than(before) => Some(format!(
                "the Kubernetes API opens to {}; until now its public endpoint admits only {}",
                spell(self),
                spell(before)
            )),
            _ => None,
        }
    }

    fn shuts_out_callers_of(&self, before: &Self) -> Option<String> {
        let ranges = &self.public_access_cidrs;
        let narrows = before.admits_more_than(self);
        if before.public_access && !self.public_access {
            Some(
                "the public endpoint closes: eksup and kubectl then work only from inside the VPC"
                    .into(),
            )
        } else if before.private_access && !self.private_access {
            Some("the private endpoint closes: callers inside the VPC then need a way to the internet".into())
        } else if before.public_access && narrows {
            let ranges = ranges.join(", ");
            Some(format!(
                "the public endpoint admits only {ranges}: anyone elsewhere, perhaps you, is locked out"
            ))
        } else {
            None
        }
    }
}

impl Kind for Cluster {
    const NAME: &'static str = "cluster";
    const STAGE: &'static Stage = &stages::CLUSTER;
    type Output = ClusterOutput;

    fn fields(&self, fields: &mut Fields) {
        const FIXED: &str = "EKS fixes it at creation, and eksup never replaces a cluster";
        fields.exact("version", &self.version).headline();
        fields.exact("role", &self.role_arn).refuses(FIXED);
        fields.exact("vpcId", &self.vpc_id).refuses(FIXED);
        fields.exact("ipFamily", &self.ip_family).refuses(FIXED);
        fields
            .optional("serviceCidr", &self.service_cidr)
            .refuses(FIXED);
        fields.set("subnets", &self.subnets);
        fields.set("securityGroups", &self.security_groups).grants();
        fields.exact("endpoint.public", self.public_access).grants();
        fields.exact("endpoint.private", self.private_access);
        fields
            .set("endpoint.publicAccessCidrs", &self.public_access_cidrs)
            .grants();
        fields.set("logTypes", &self.log_types);
        fields.exact("authenticationMode", &self.authentication_mode);
        fields.exact("upgradePolicy", &self.upgrade_policy);
        fields.exact("deletionProtection", self.deletion_protection);
        fields.initial("zonalShift", self.zonal_shift);
        fields.initial("tier", &self.tier);
        fields.exact("encryptionKey", &self.key_arn);
        fields.shared("primarySecurityGroupTags", &self.primary_group_tags);
        fields.shared("tags", &self.tags);
    }

    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        self.settle_switches(live, last_applied, &mut changes);
        // EKS keeps the ranges of a closed endpoint, and they mean nothing.
        changes.retain(|change| self.public_access || !change.is("endpoint.publicAccessCidrs"));
        for change in &mut changes {
            if let Some(reason) = self.one_way(live, &change.path) {
                (change.effect, change.reason) = (Effect::Refuse, Some(reason.to_owned()));
            }
            if change.is("endpoint.publicAccessCidrs") {
                change.widens_access = live.public_access
                    && !self.public_access_cidrs.is_empty()
                    && (change.widens_access || live.public_access_cidrs.is_empty());
            }
        }
        changes
    }

    fn summary(&self) -> String {
        let endpoint = match (self.public_access, self.private_access) {
            (true, true) => "public and private",
            (true, false) => "public",
            (false, _) => "private",
        };
        format!("Kubernetes {}, {endpoint} endpoint", self.version)
    }

    fn predict(&self) -> ClusterOutput {
        ClusterOutput {
            arn: unknown(),
            endpoint: unknown(),
            certificate_authority: unknown(),
            service_cidr: self.service_cidr.clone().unwrap_or_else(unknown),
            primary_group: unknown(),
            issuer: unknown(),
        }
    }

    fn usual(&self) -> Usual {
        Usual::seconds(539, 451, 172).with_deadline(self.deadline)
    }

    fn hazards(&self, after: Option<&Self>, changes: &[FieldChange]) -> Vec<Hazard> {
        let Some(after) = after else {
            let message = "the cluster is deleted, with every object in it";
            return vec![Hazard::new(Risk::DataLoss, message)];
        };
        let lockout = after.shuts_out_callers_of(self);
        let mut hazards = Vec::from_iter(lockout.map(|text| Hazard::new(Risk::Lockout, text)));
        let exposure = after.exposes_more_than(self);
        hazards.extend(exposure.map(|text| Hazard::new(Risk::Exposure, text)));
        if changes
            .iter()
            .any(|change| change.is("authenticationMode") && change.after == "API")
        {
            let message =
                "aws-auth stops counting, for good: whoever has no access entry loses access";
            hazards.push(Hazard::new(Risk::AccessLoss, message));
        }
        hazards
    }

    fn refuses_deletion(&self) -> Option<String> {
        self.deletion_protection.then(|| {
            "it has deletion protection; set `cluster.deletionProtection: false` and run `eksup up` first".to_owned()
        })
    }

    /// In the record, it shows that a cluster of this name was ours even after it is gone.
    fn locator(&self) -> Option<String> {
        Some(self.name.clone())
    }
}

impl Registered for Cluster {
    const SECTION: Section = Section::Cluster;

    fn permissions(policy: &mut Policy<'_>) {
        let reads = "DescribeCluster DescribeClusterVersions ListClusters";
        policy.read_any("eks", reads);
        policy.read_eks("DescribeUpdate ListInsights");
        policy.create_ours("eks", "CreateCluster");
        policy.write_eks("DeleteCluster UpdateClusterConfig UpdateClusterVersion");
        // These serve every kind that EKS keeps under the cluster's name.
        policy.write_eks("TagResource UntagResource");
        policy.service_linked_role("eks");
        if policy.config.cluster.encryption.is_some() {
            policy.write_eks("AssociateEncryptionConfig");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `None` for a closed endpoint.
    fn risks(before: Option<&[&str]>, after: Option<&[&str]>) -> Vec<Risk> {
        let [before, after] = [before, after].map(|ranges| Cluster {
            public_access: ranges.is_some(),
            public_access_cidrs: (ranges.unwrap_or_default().iter())
                .map(|range| (*range).to_owned())
                .collect(),
            ..Cluster::default()
        });
        let hazards = before.hazards(Some(&after), &[]);
        hazards.iter().map(|hazard| hazard.risk).collect()
    }

    #[test]
    fn the_endpoints_ranges_are_compared_by_the_addresses_that_they_hold() {
        let everyone = Some(&[][..]);
        let office = Some(&["198.51.100.0/24"][..]);
        let halves = Some(&["198.51.100.0/25", "198.51.100.128/25"][..]);
        let campus = Some(&["198.51.0.0/16"][..]);
        let elsewhere = Some(&["192.0.2.0/24"][..]);
        for (before, after) in [
            (office, everyone),
            (office, campus),
            (None, office),
            (None, everyone),
        ] {
            assert_eq!(risks(before, after), [Risk::Exposure]);
            assert_eq!(risks(after, before), [Risk::Lockout]);
        }
        assert_eq!(risks(office, elsewhere), [Risk::Lockout, Risk::Exposure]);
        assert_eq!(risks(office, halves), []);
        assert_eq!(risks(everyone, everyone), []);
    }
}
