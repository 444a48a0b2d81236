//! What Route 53, ACM and a resolver say of the apps' hosts.

use std::collections::BTreeMap;

use eksup_config::{Config, Scheme};
use eksup_engine::{Inventory, Status};

use super::vpc;
use crate::dns::{Delegation, RecordSet, Zone, caa, names};
use crate::kinds::dns::{Certificate, DnsRecord};
use crate::serving;

#[derive(Clone, Debug, Default)]
pub struct DnsFacts {
    /// Those that could hold a host.
    pub zones: Vec<Zone>,
    /// The VPC of the cluster, if it exists and there is a private zone to judge by it.
    pub vpc: Option<String>,
    /// Those that the cluster's Ingress groups have now.
    pub load_balancers: Vec<vpc::LoadBalancer>,
    /// For a preview, those of its host's certificates that may cover it, by ARN.
    pub shared_certificates: BTreeMap<String, serving::Certificate>,
    /// By the ID of a public zone. This and the rest are read only if [`has_work`].
    pub delegations: BTreeMap<String, Delegation>,
    /// By a zone's ID, the records at each host and at the domains above it.
    pub records: BTreeMap<String, Vec<RecordSet>>,
    /// Of the domains above the zones.
    pub parents_caa: caa::Records,
}

impl DnsFacts {
    pub fn load_balancer(&self, group: &str, scheme: Scheme) -> Option<&vpc::LoadBalancer> {
        self.load_balancers.iter().find(|one| {
            one.scheme == Some(scheme)
                && super::ownership::ingress_marks(&one.tags)
                    .0
                    .is_some_and(|own| own == group)
        })
    }

    pub fn records_in(&self, zone: &Zone) -> &[RecordSet] {
        self.records.get(&zone.id).map_or(&[], Vec::as_slice)
    }

    /// The domain whose CAA records keep Amazon from issuing for `name`, which lies in `zone`.
    pub fn caa_forbidding<'a>(&self, name: &'a str, zone: &Zone) -> Option<&'a str> {
        let mut records = self.parents_caa.clone();
        records.retain(|domain, _| !zone.holds(domain));
        let own = self.records_in(zone).iter().filter(|set| set.kind == "CAA");
        records.extend(own.map(|set| (set.name.clone(), set.values.clone())));
        caa::forbidding(name, &records)
    }
}

/// Whether a record or a certificate is still to be made. A plan asks a resolver only then.
pub fn has_work(config: &Config, inventory: &Inventory) -> bool {
    let mut hosts = (config.apps.values()).filter_map(|app| Some((app, app.host.as_ref()?)));
    hosts.any(|(app, host)| {
        let lacks_certificate = match inventory.get::<Certificate>(&names::key(host)) {
            Some(live) => live.status != Status::Ready,
            None => app.has_managed_certificate && !config.is_preview(),
        };
        lacks_certificate
            || !inventory
                .all::<DnsRecord>()
                .any(|live| live.spec.host == *host)
    })
}
