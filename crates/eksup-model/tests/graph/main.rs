//! The graph that a config asks for, without AWS.
#![cfg(test)]

mod addons;
mod formats;
mod images;
mod imports;
mod load_balancers;
mod objects;
mod options;

use std::path::Path;

use eksup_config::{Architecture, Config, Overrides, Source};
use eksup_engine::{Inventory, Kind, Live, Memory, Status};
use eksup_model::Environment;
use eksup_model::facts::cluster::{AddonVersions, KnownPrincipal};
use eksup_model::facts::compute::{InstanceType, image_parameter};
use eksup_model::facts::network::{EndpointService, Zone, choose_zones};
use eksup_model::facts::{Facts, Options};
use eksup_model::stack::{self, Blueprint};

const ADMIN: &str = "arn:aws:iam::111122223333:role/team/platform";
const VERSION: &str = "1.36";

/// An environment's file, what AWS offers, and what exists.
struct Case {
    config: Config,
    env: Environment,
    facts: Facts,
    inventory: Inventory,
}

impl Case {
    fn of(body: &str) -> Self {
        Self::named("shop", body)
    }

    fn named(name: &str, body: &str) -> Self {
        let text = format!("version: 1\nname: {name}\n{body}");
        let source = Source {
            name: "eksup.yaml",
            bytes: text.as_bytes(),
            base_dir: Path::new("."),
        };
        let config = eksup_config::load(source, &Overrides::default()).unwrap();
        Self {
            env: Environment {
                name: name.to_owned(),
                region: "eu-west-1".to_owned(),
                account: "111122223333".to_owned(),
                cluster: None,
            },
            facts: facts_for(&config),
            inventory: Inventory::default(),
            config,
        }
    }

    fn blueprint(&self) -> Blueprint {
        let (options, memory) = (Options::default(), Memory::default());
        stack::build(
            &self.config,
            &self.env,
            &self.facts,
            &options,
            &self.inventory,
            &memory,
        )
    }

    /// The blueprint, which must have no blocker.
    #[track_caller]
    fn sound(&self) -> Blueprint {
        let blueprint = self.blueprint();
        assert_eq!(blueprint.blockers, []);
        blueprint
    }

    #[track_caller]
    fn draft<K: Kind>(&self, key: &str) -> K {
        let blueprint = self.sound();
        let mut drafts = blueprint.graph.drafts::<K>();
        drafts
            .find(|(address, _)| address.key() == key)
            .unwrap()
            .1
            .clone()
    }

    /// Makes a resource exist as `earlier` wanted it.
    fn inheriting<K: Kind>(mut self, earlier: &Self, key: &str) -> Self {
        let spec = earlier.draft::<K>(key);
        self.inventory.insert(Live {
            key: key.to_owned(),
            id: key.to_owned(),
            output: spec.predict(),
            spec,
            status: Status::Ready,
        });
        self
    }
}

/// A region that offers all that the file names.
fn facts_for(config: &Config) -> Facts {
    let mut facts = Facts::default();
    let network = &mut facts.network;
    for letter in ['a', 'b', 'c'] {
        network.offered_zones.push(Zone {
            name: format!("eu-west-1{letter}"),
            id: format!("euw1-{letter}"),
            is_edge: false,
        });
    }
    network.zones = choose_zones(
        &config.network,
        &Inventory::default(),
        &network.offered_zones,
    );
    for name in &config.network.endpoints {
        let service = EndpointService {
            name: format!("com.amazonaws.eu-west-1.{name}"),
            zones: network.zones.clone(),
        };
        network.endpoint_services.insert(name.clone(), service);
    }

    facts.dns.zones.push(eksup_model::dns::Zone {
        id: "ZEXAMPLE".to_owned(),
        name: "example.com".to_owned(),
        ..Default::default()
    });

    facts.cluster.version = VERSION.to_owned();
    for name in config.addons.keys() {
        let offered = AddonVersions {
            compatible: vec!["v1.0.0-eksbuild.1".to_owned()],
            ..AddonVersions::default()
        };
        facts.cluster.addon_versions.insert(name.clone(), offered);
    }
    let admin = KnownPrincipal {
        arn: ADMIN.to_owned(),
        id: None,
    };
    facts.cluster.principals.insert(ADMIN.to_owned(), admin);

    for name in ["t3.medium", "m6i.large", "m7g.large"] {
        let known = InstanceType {
            vcpus: 2,
            interfaces: 3,
            addresses_per_interface: 10,
            ..InstanceType::default()
        };
        facts.compute.instance_types.insert(name.to_owned(), known);
    }
    for group in config.node_groups.values() {
        let ami_type = group.ami_type.variant(Architecture::X86_64, None);
        let parameter = image_parameter(ami_type, VERSION);
        facts
            .compute
            .newest
            .insert(parameter, "ami-0123456789abcdef0".to_owned());
    }
    facts
}
