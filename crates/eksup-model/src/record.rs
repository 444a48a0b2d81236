//! The environment's record: what its tags cannot say. It is a stored format, and holds no secret.

use std::collections::BTreeMap;

use eksup_engine::{Address, Fault, Footprint, LastApplied, Memory, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::deploy::Releases;
use crate::forget::Forgetting;
use crate::names::short_hash;
use crate::sleep::Sleep;
use crate::target_cluster::ExistingCluster;

const FORMAT_VERSION: u32 = 2;
/// The kinds of format 1. Its readers pass over any other, and `down` would then leave that behind,
/// so a record that holds one is written in format 2, which they refuse.
const FORMAT_1_KINDS: &str = "access-entry addon alb auto-scaling-group aws-auth cluster \
    egress-only-gateway elastic-ip event-rule fargate-profile identity-provider instance-profile \
    internet-gateway k8s kms-key launch-template log-group nat-gateway node-group oidc-provider \
    placement-group pod-identity queue role route route-table schedule security-group \
    security-group-rules subnet user vpc vpc-endpoint vpc-range";
/// What a standard SSM parameter holds.
const PARAMETER_BYTES: usize = 4096;

/// How the last run that wrote to the environment left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// An `up` has begun and not ended well.
    Incomplete,
    Ready,
    /// A `down` has begun.
    Deleting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub state: State,
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    /// The environment whose cluster this one is a preview on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The name of its own cluster, where that is not the environment's. Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The cluster that it, or its host, uses without managing it. Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub existing: Option<ExistingCluster>,
    /// Another tool made its cluster. Since format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// Adopting turned `protect` on, and no file has had that key since. Since format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected_by_adoption: bool,
    /// While a `forget` is unfinished. Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forgetting: Option<Forgetting>,
    #[serde(skip)]
    pub memory: Memory,
    /// Stored with the memory, since it too can outgrow the head.
    #[serde(skip)]
    pub releases: Releases,
    /// While its compute is stopped. It is stored with the memory as well.
    #[serde(skip)]
    pub sleep: Option<Sleep>,
}

/// A record as parameters: its head, and the parts that a long one spills into, by name.
///
/// A part is named after its content and written before the head that lists it, so a reader sees
/// the old record or the new one, wherever the writer is killed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    pub head: String,
    pub parts: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    format_version: u32,
    #[serde(flatten)]
    record: Record,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    memory: Option<PackedMemory>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct PackedMemory {
    kinds: Footprint,
    applied: Vec<Applied>,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    salt: Option<String>,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Releases::is_empty")]
    releases: Releases,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sleep: Option<Sleep>,
}

/// Most resources have the same tag keys, so those that do share an entry.
#[derive(Serialize, Deserialize)]
struct Applied {
    #[serde(flatten)]
    last_applied: LastApplied,
    addresses: Vec<Address>,
}

impl Record {
    pub fn new(now: Timestamp) -> Self {
        Self {
            state: State::Incomplete,
            created_at: Timestamp::from_second(now.as_second()).unwrap_or(now),
            project: None,
            expires_at: None,
            protect: false,
            host: None,
            cluster: None,
            existing: None,
            adopted: false,
            protected_by_adoption: false,
            forgetting: None,
            memory: Memory::default(),
            releases: Releases::default(),
            sleep: None,
        }
    }

    /// The oldest format that holds all of it.
    fn format_version(&self) -> u32 {
        let is_old = |kind: &String| FORMAT_1_KINDS.split(' ').any(|old| old == kind);
        if self.memory.footprint.0.keys().all(is_old)
            && self.memory.salt.is_none()
            && self.forgetting.is_none()
            && self.releases.is_empty()
            && self.existing.is_none()
            && self.sleep.is_none()
            && self.cluster.is_none()
            && !self.adopted
        {
            1
        } else {
            FORMAT_VERSION
        }
    }

    pub fn store(&self) -> Stored {
        let memory = Some(pack(self));
        let mut head = Head {
            format_version: self.format_version(),
            record: self.clone(),
            memory,
            parts: Vec::new(),
        };
        let mut parts = BTreeMap::new();
        if encode(&head).len() > PARAMETER_BYTES {
            for chunk in encode(&head.memory.take())
                .as_bytes()
                .chunks(PARAMETER_BYTES)
            {
                let text = String::from_utf8_lossy(chunk).into_owned();
                head.parts.push(short_hash(&text));
                parts.insert(short_hash(&text), text);
            }
        }
        Stored {
            head: encode(&head),
            parts,
        }
    }

    pub fn open(stored: &Stored) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Fault::fatal(format!("the environment's record in Parameter Store is damaged: {cause}"))
                .with_hint("delete its parameters under /eksup/; tags still find the environment, and `up` writes a new one")
        };
        let head: serde_json::Value =
            serde_json::from_str(&stored.head).map_err(|error| damaged(&error))?;
        if let Some(version) = head["formatVersion"]
            .as_u64()
            .filter(|version| *version > FORMAT_VERSION.into())
        {
            return Err(Fault::fatal(format!(
                "a newer eksup made this environment (format {version}; this one reads {FORMAT_VERSION})"
            ))
            .with_hint("upgrade eksup"));
        }
        let head: Head = serde_json::from_value(head).map_err(|error| damaged(&error))?;
        let mut memory: PackedMemory = match head.memory {
            Some(memory) => memory,
            None => {
                let parts = head
                    .parts
                    .iter()
                    .map(|name| stored.parts.get(name).map(String::as_str));
                let text = parts
                    .collect::<Option<String>>()
                    .ok_or_else(|| damaged(&"a part is missing"))?;
                serde_json::from_str(&text).map_err(|error| damaged(&error))?
            }
        };
        Ok(Self {
            releases: std::mem::take(&mut memory.releases),
            sleep: memory.sleep.take(),
            memory: unpack(memory),
            ..head.record
        })
    }
}

fn pack(record: &Record) -> PackedMemory {
    let memory = &record.memory;
    let mut applied: Vec<Applied> = Vec::new();
    for (address, last_applied) in &memory.resources {
        match applied
            .iter_mut()
            .find(|entry| entry.last_applied == *last_applied)
        {
            Some(entry) => entry.addresses.push(address.clone()),
            None => applied.push(Applied {
                last_applied: last_applied.clone(),
                addresses: vec![address.clone()],
            }),
        }
    }
    PackedMemory {
        kinds: memory.footprint.clone(),
        applied,
        salt: memory.salt.clone(),
        releases: record.releases.clone(),
        sleep: record.sleep.clone(),
    }
}

fn unpack(packed: PackedMemory) -> Memory {
    let resources = packed.applied.into_iter().flat_map(
        |Applied {
             last_applied,
             addresses,
         }| {
            addresses
                .into_iter()
                .map(move |address| (address, last_applied.clone()))
        },
    );
    Memory {
        footprint: packed.kinds,
        resources: resources.collect(),
        salt: packed.salt,
    }
}

/// JSON in printable ASCII, which can be cut anywhere. Parameter Store refuses `{{` in a value.
pub fn encode(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("records are plain data with string keys");
    let mut text = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_graphic() && !(byte == b'{' && text.ends_with('{')) => {
                text.push(byte.into())
            }
            _ => text.push_str(&format!("\\u{unit:04x}")),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record_with(resources: usize) -> Record {
        let mut record = Record::new(Timestamp::UNIX_EPOCH);
        record.project = Some("café {{shop}}".to_owned());
        for index in 0..resources {
            let keys = [("tags".to_owned(), [format!("key {index} ✓")].into())].into();
            let address = Address::new("subnet", &index.to_string());
            record.memory.resources.insert(
                address,
                LastApplied {
                    keys,
                    ..LastApplied::default()
                },
            );
        }
        record
    }

    #[test]
    fn records_of_any_size_fit_parameters_and_open_whole() {
        for (resources, spills) in [(3, false), (500, true)] {
            let record = record_with(resources);
            let stored = record.store();
            assert_eq!(!stored.parts.is_empty(), spills);
            for value in stored.parts.values().chain([&stored.head]) {
                assert!(value.len() <= PARAMETER_BYTES && !value.contains("{{"));
            }
            assert_eq!(Record::open(&stored).unwrap(), record);
        }
    }

    #[test]
    fn format_version_1_is_read_and_written() {
        let head = concat!(
            r#"{"formatVersion":1,"state":"ready","createdAt":"2026-12-25T00:00:00Z","#,
            r#""project":"shop","expiresAt":"2026-12-26T00:00:00Z","protect":true,"host":"dev","#,
            r#""memory":{"kinds":{"node-group":[],"role":["chosen"]},"applied":[{"#,
            r#""keys":{"tags":["Name"]},"values":{"desired":2},"addresses":["node-group/main"]}]}}"#,
        );
        let stored = Stored {
            head: head.to_owned(),
            ..Stored::default()
        };
        let record = Record::open(&stored).unwrap();
        let last_applied = &record.memory.resources[&Address::new("node-group", "main")];
        assert!(record.protect && last_applied.keys["tags"].contains("Name"));
        assert_eq!(record.store(), stored);
        assert_eq!(
            encode(&[State::Incomplete, State::Ready, State::Deleting]),
            r#"["incomplete","ready","deleting"]"#
        );
    }

    #[test]
    fn parts_of_format_version_1_join_in_the_heads_order() {
        let parts = [("b", r#"{"kinds":{"vp"#), ("a", r#"c":[]},"applied":[]}"#)];
        let stored = Stored {
            head: r#"{"formatVersion":1,"state":"ready","createdAt":"2026-12-25T00:00:00Z","parts":["b","a"]}"#.to_owned(),
            parts: parts.map(|(name, text)| (name.to_owned(), text.to_owned())).into(),
        };
        let footprint = Record::open(&stored).unwrap().memory.footprint;
        assert!(footprint.0.contains_key("vpc"));
    }

    #[test]
    fn whatever_format_1_lacks_is_written_in_format_2() {
        let (mut with_kind, mut with_salt) = (record_with(1), record_with(1));
        with_kind.memory.footprint.insert("later-kind", None);
        with_salt.memory.salt = Some("5a17".to_owned());
        let mut with_release = record_with(500);
        with_release.releases.observe("api", "shop:v1");
        let mut asleep = record_with(1);
        asleep.sleep = Some(Sleep::new(Timestamp::UNIX_EPOCH));
        let mut named = record_with(1);
        named.cluster = Some("Shop_Prod".to_owned());
        let mut on_existing = record_with(1);
        on_existing.existing = Some(ExistingCluster::named("Shop_Prod"));
        for record in [
            on_existing,
            with_kind,
            with_salt,
            with_release,
            asleep,
            named,
        ] {
            let stored = record.store();
            assert!(stored.head.starts_with(r#"{"formatVersion":2,"#));
            assert_eq!(Record::open(&stored).unwrap(), record);
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        let stored = Stored {
            head: r#"{"formatVersion":3}"#.to_owned(),
            ..Stored::default()
        };
        assert!(
            Record::open(&stored)
                .unwrap_err()
                .message
                .contains("newer eksup")
        );
    }
}
