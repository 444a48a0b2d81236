//! Namespaces and custom resource definitions, which take whatever they hold with them.

use eksup_engine::{Hazard, Risk};

use super::{Fates, Ruling, address_of, listed};
use crate::kinds::kube::{Json, Object, marks};
use crate::stack::Finding;

pub(super) fn judge(fates: &Fates<'_>) -> Vec<Ruling> {
    let holders = (fates.edit.deleted()).filter(|(_, object)| object.holds_objects());
    let rulings = holders.filter_map(|(address, holder)| {
        if holder.key() == "namespace/default" {
            let why = "stays, because Kubernetes keeps it".to_owned();
            return Some(Ruling::Release(address.clone(), why));
        }
        let wanted = fates
            .edit
            .objects
            .iter()
            .filter_map(|one| one.after.as_ref());
        let users: Vec<_> = wanted.filter(|object| holder.defines(object)).collect();
        if !users.is_empty() {
            let users = listed(users.into_iter().map(|user| address_of(user).to_string()));
            return Some(Ruling::Refusal(Finding::new(
                format!("{address} would be deleted, and {users} in this file still needs it"),
                "keep it in the file, or remove what needs it too",
            )));
        }
        let why = match fates.surroundings.contents.get(address) {
            Some(Ok(objects)) => {
                // The others are sure to be listed with what owns them.
                let stays = |object: &&Object| fates.stays(object) && !is_incidental(fates, object);
                let (owned, free): (Vec<_>, Vec<_>) =
                    (objects.iter().filter(stays)).partition(|object| !object.owners().is_empty());
                let named = if free.is_empty() { owned } else { free };
                if named.is_empty() {
                    return None;
                }
                format!("it holds {}", listed(named.into_iter().map(Object::key)))
            }
            Some(Err(why)) => format!("what it holds could not be read: {why}"),
            None => "what it holds could not be read".to_owned(),
        };
        Some(if fates.edit.helms.contains(address) {
            let message = format!("Helm deletes it with all that is in it, and {why}");
            Ruling::Hazard(address.clone(), Hazard::new(Risk::DataLoss, message))
        } else {
            Ruling::Release(address.clone(), format!("stays, because {why}"))
        })
    });
    rulings.collect()
}

/// Whether Kubernetes or a controller made it on the side, so that nobody would miss it.
fn is_incidental(fates: &Fates<'_>, object: &Object) -> bool {
    let label = |key| object.label(key).unwrap_or_default();
    let is_dropped = |word: &str, name: &str| {
        let key = format!("{word}/{}/{name}", object.namespace());
        fates.removed.contains_key(&key)
    };
    match object.resource_type().word().as_str() {
        "serviceaccount" => object.name() == "default",
        "configmap" => object.name() == "kube-root-ca.crt",
        "endpoints" => is_dropped("service", object.name()),
        "lease" => true,
        "job" | "pod" if !label(marks::JOB_RUN_LABEL).is_empty() => true,
        "secret" if label("owner") == "helm" => {
            let release = format!("{}/{}", object.namespace(), label("name"));
            fates.edit.dropped_releases.contains(&release)
        }
        _ => object.is_controllers_binding(),
    }
}

impl Object {
    /// Whether deleting it deletes others that it does not own.
    pub fn holds_objects(&self) -> bool {
        self.is("namespace") || self.is("customresourcedefinition")
    }

    /// Whether it is the definition of the type of `object`.
    fn defines(&self, object: &Self) -> bool {
        let (spec, own) = (&self.manifest["spec"], object.resource_type());
        self.is("customresourcedefinition")
            && spec["group"] == own.group()
            && spec["names"]["kind"] == own.kind
    }

    /// The load balancer controller makes these for an Ingress or a Service, and names no owner.
    pub(super) fn is_controllers_binding(&self) -> bool {
        let mut labels = self.manifest["metadata"]["labels"].entries();
        self.manifest["kind"] == "TargetGroupBinding"
            && labels.any(|(name, _)| {
                name.contains(".k8s.aws/stack") || name.contains(".eks.amazonaws.com/stack")
            })
    }
}
