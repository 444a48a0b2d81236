//! What a zone holds at a host's name, and whose that is.

use super::names;
use crate::Environment;

const HERITAGE: &str = "heritage=eksup";

/// Names and targets are [`names::plain`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordSet {
    pub name: String,
    /// Its type, such as `AAAA`.
    pub kind: String,
    /// For an alias, its target alone.
    pub values: Vec<String>,
    pub is_alias: bool,
    pub evaluates_health: bool,
    /// It is one of several with a routing policy, such as weights.
    pub is_routed: bool,
}

impl RecordSet {
    /// Where it leads.
    pub fn target(&self) -> String {
        let target = names::plain(&self.values.join(" "));
        target.trim_start_matches("dualstack.").to_owned()
    }

    fn is_external_dns_marker(&self) -> bool {
        self.kind == "TXT" && (self.values.iter()).any(|one| one.contains("heritage=external-dns"))
    }
}

/// Records carry no tags, so a TXT record beside them says whose they are. It is a stored format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub environment: String,
    pub region: String,
    /// The environment's name, or for a preview its host's, whatever their cluster is called.
    pub cluster: String,
    /// The key of the record's address.
    pub key: String,
    /// What eksup last pointed the record at.
    pub target: String,
}

impl Marker {
    /// A value for each part, because one holds only 255 characters.
    pub fn values(&self) -> Vec<String> {
        let parts = [
            ("environment", &self.environment),
            ("region", &self.region),
            ("cluster", &self.cluster),
            ("key", &self.key),
            ("target", &self.target),
        ];
        let parts = parts.map(|(name, value)| format!("\"{name}={value}\""));
        std::iter::once(format!("\"{HERITAGE}\""))
            .chain(parts)
            .collect()
    }

    fn read(set: &RecordSet) -> Option<Self> {
        let values = || set.values.iter().map(|value| value.trim_matches('"'));
        let part = |name: &str| {
            let found = values().find_map(|value| value.strip_prefix(name)?.strip_prefix('='));
            found.map(str::to_owned)
        };
        values().find(|value| *value == HERITAGE && set.kind == "TXT")?;
        Some(Self {
            environment: part("environment")?,
            region: part("region")?,
            cluster: part("cluster")?,
            key: part("key")?,
            target: part("target")?,
        })
    }

    pub fn is_of(&self, env: &Environment) -> bool {
        self.environment == env.name && self.region == env.region
    }

    /// Whether it is the environment's, or that of a preview on its cluster.
    pub fn goes_with(&self, env: &Environment) -> bool {
        self.is_of(env) || (self.cluster == env.name && self.region == env.region)
    }
}

/// The records that decide whether a host can have ours. Those of other types, such as MX, do not.
#[derive(Clone, Debug, Default)]
pub struct Occupants {
    pub marker: Option<Marker>,
    /// The A, AAAA and CNAME records at the host.
    pub addresses: Vec<RecordSet>,
    /// Other tools' claims, in words.
    claims: Vec<String>,
}

impl Occupants {
    /// The names to read for [`Self::of`].
    pub fn names(host: &str) -> Vec<String> {
        let own = [host.to_owned(), names::marker(host)];
        own.into_iter()
            .chain(names::external_dns_markers(host))
            .collect()
    }

    pub fn of<'a>(host: &str, sets: impl IntoIterator<Item = &'a RecordSet>) -> Self {
        let (marker, others) = (names::marker(host), names::external_dns_markers(host));
        let mut found = Self::default();
        for set in sets {
            let (name, kind) = (&set.name, set.kind.as_str());
            if name == host && ["A", "AAAA", "CNAME"].contains(&kind) {
                found.addresses.push(set.clone());
            } else if set.is_external_dns_marker() && (name == host || others.contains(name)) {
                found
                    .claims
                    .push(format!("external-dns's marker at {name}"));
            } else if *name == marker && ["TXT", "CNAME"].contains(&kind) {
                found.marker = Marker::read(set);
                let unknown = found.marker.is_none();
                (found.claims).extend(unknown.then(|| format!("the {kind} record {name}")));
            }
        }
        found
    }

    /// The plain record of one type.
    pub fn address(&self, kind: &str) -> Option<&RecordSet> {
        (self.addresses.iter()).find(|set| set.kind == kind && !set.is_routed)
    }

    /// What keeps `env` from writing the host's record, in words.
    pub fn obstacles(&self, env: &Environment) -> Vec<String> {
        if let Some(other) = self.marker.as_ref().filter(|marker| !marker.is_of(env)) {
            let (name, region) = (&other.environment, &other.region);
            return vec![format!("the record of the environment {name} in {region}")];
        }
        let is_ours =
            |set: &RecordSet| self.marker.is_some() && !set.is_routed && set.kind != "CNAME";
        let others = self
            .addresses
            .iter()
            .filter(|set| !is_ours(set))
            .map(|set| {
                let routing = if set.is_routed {
                    " with a routing policy"
                } else {
                    ""
                };
                format!("the {} record{routing} to {}", set.kind, set.target())
            });
        others.chain(self.claims.iter().cloned()).collect()
    }

    /// Whether they are no tool's and lead to `target` already, so that ours would change no answer.
    pub fn may_be_adopted(&self, target: &str) -> bool {
        self.marker.is_none()
            && self.claims.is_empty()
            && !self.addresses.is_empty()
            && (self.addresses.iter()).all(|set| !set.is_routed && set.target() == target)
    }
}
