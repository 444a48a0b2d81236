//! A plan with its inputs, as the checks read and revise it.

use eksup_aws::StoredRecord;
use eksup_config::Config;
use eksup_engine::{Address, Inventory, Kind, Live, Pass, Plan};
use eksup_model::adoption;
use eksup_model::facts::Facts;
use eksup_model::impact::Transition;
use eksup_model::kinds::kube::Object;
use eksup_model::record::Record;
use eksup_model::sleep::Sleep;
use eksup_model::stack::Blueprint;

use crate::report::document::PlanDocument;

pub struct Planning {
    pub stored: StoredRecord,
    pub record: Option<Record>,
    /// The environment's, or its host's. The inventory shows what waking would leave.
    pub sleep: Option<Sleep>,
    pub inventory: Inventory,
    /// Holds the bulk reads of the inventory, for checks to share.
    pub pass: Pass,
    pub facts: Facts,
    pub blueprint: Blueprint,
    pub plan: Plan,
    /// Every object of every Helm release, before and after the plan.
    pub release_objects: Vec<Transition>,
    /// The same for every caller, and all that is shown of the above.
    pub document: PlanDocument,
}

impl Planning {
    pub fn exists(&self) -> bool {
        self.record.is_some() || self.inventory.resources().next().is_some()
    }

    /// Whether the run leaves the environment protected.
    pub fn protects(&self, config: &Config) -> bool {
        config.protect || self.is_protected_by_adoption(config)
    }

    /// Adopting a cluster protects it, until a file says either way.
    pub fn is_protected_by_adoption(&self, config: &Config) -> bool {
        let was = (self.record.as_ref()).is_some_and(|record| record.protected_by_adoption);
        !config.states_protect && (was || adoption::adopts_cluster(&self.plan))
    }

    pub fn is_all_read(&self) -> bool {
        self.document.unknown.is_empty()
    }

    pub fn is_cluster_unread(&self) -> bool {
        self.document.unknown.iter().any(|one| one.is_in_cluster)
    }

    pub fn is_upgrade(&self) -> bool {
        !self.facts.cluster.upgrade_path.is_empty()
    }

    /// The file's objects, those of the doomed ones that `counts`, and the releases' objects.
    pub fn transitions(&self, counts: impl Fn(&Live<Object>) -> bool) -> Vec<Transition> {
        let wanted = self.plan.wanted::<Object>().map(|planned| Transition {
            address: planned.address.clone(),
            before: planned.live.map(|live| live.spec),
            after: Some(planned.wanted.clone()),
        });
        let doomed = self.plan.doomed::<Object>().filter(counts);
        let doomed = doomed.map(|live| Transition {
            address: Address::new(Object::NAME, &live.key),
            before: Some(live.spec),
            after: None,
        });
        let of_releases = self.release_objects.iter().cloned();
        wanted.chain(doomed).chain(of_releases).collect()
    }
}
