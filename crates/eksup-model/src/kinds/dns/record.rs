use eksup_engine::{
    Address, Changes, FieldChange, Fields, Hazard, Inventory, Kind, Replacement, Risk, Stage, Usual,
};

use crate::kinds::{Policy, Registered, Section};
use crate::serving::Route;
use crate::{permissions, stages};

/// A host's alias records, and the marker that makes them ours.
#[derive(Clone, Debug, Default)]
pub struct DnsRecord {
    /// That of its address, which its marker holds.
    pub key: String,
    pub host: String,
    /// The hosted zone's ID.
    pub zone: String,
    /// Where the A record leads: a load balancer's DNS name. Empty if there is none.
    pub target: String,
    pub ipv6_target: Option<String>,
    /// One unhealthy app would then take a shared load balancer out of DNS.
    pub evaluates_health: bool,
    /// The environment that it goes with: its own, or a preview's host.
    pub cluster: String,
    /// A record that someone made by hand for the same load balancer is taken over.
    pub may_adopt: bool,
    /// What others have put at the name since, in words.
    pub obstacles: Vec<String>,
    /// Someone has removed the marker, so it is no longer ours to delete.
    pub is_unmarked: bool,
}

impl DnsRecord {
    /// The zone and the host in a [`Kind::locator`].
    pub fn locate(locator: &str) -> Option<(&str, &str)> {
        locator.split_once('/')
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.zone, self.host)
    }

    /// The records that lead elsewhere than to the load balancer of their host's apps.
    pub fn astray(inventory: &Inventory) -> Vec<(Address, String)> {
        let routes = Route::all(inventory);
        let astray = inventory.all::<Self>().filter_map(|live| {
            let Self { host, target, .. } = &live.spec;
            let mut own = routes
                .iter()
                .filter(|route| route.host == *host && !route.load_balancer.is_empty());
            let is_served = own.clone().next().is_some() && !target.is_empty();
            (is_served && !own.any(|route| route.load_balancer == *target)).then(|| {
                let problem =
                    format!("it points at {target}, which is not the app's load balancer");
                (Address::new(Self::NAME, &live.key), problem)
            })
        });
        astray.collect()
    }
}

impl Kind for DnsRecord {
    const NAME: &'static str = "dns-record";
    const STAGE: &'static Stage = &stages::DNS_RECORDS;
    const REPLACEMENT: Replacement = Replacement::CreateFirst;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        (fields.exact("zone", &self.zone)).replaces("a record cannot move between zones");
        fields.exact("target", &self.target).headline();
        fields.exact("ipv6Target", &self.ipv6_target);
        fields.exact("evaluateTargetHealth", self.evaluates_health);
        (fields.set("otherRecords", &self.obstacles))
            .refuses("eksup never overwrites another's record");
    }

    fn predict(&self) {}

    fn usual(&self) -> Usual {
        Usual::seconds(40, 100, 0)
    }

    fn hazards(&self, after: Option<&Self>, changes: &[FieldChange]) -> Vec<Hazard> {
        let host = &self.host;
        let message = match after {
            None => format!("{host} stops resolving"),
            Some(_) if changes.touch("zone") => {
                format!(
                    "{host} stops resolving for whoever still asks the zone {}",
                    self.zone
                )
            }
            Some(_) => return Vec::new(),
        };
        vec![Hazard::new(Risk::Outage, message)]
    }

    fn locator(&self) -> Option<String> {
        Some(self.id())
    }

    fn kept(&self) -> Option<String> {
        self.is_unmarked.then(|| {
            format!(
                "its marker was removed, so it is not eksup's any more; it points at {}, and must be deleted by hand if that is gone",
                self.target
            )
        })
    }
}

impl Registered for DnsRecord {
    const SECTION: Section = Section::Network;

    fn permissions(policy: &mut Policy<'_>) {
        permissions::dns::records(policy);
    }
}
