//! Apps that move between the controller's load balancers and Auto Mode's.

use eksup_engine::{Address, Change, Changes, Kind};

use crate::impact::Transition;
use crate::kinds::kube::{NAME_LABEL, Object, auto_mode};
use crate::stack::Finding;

/// A pod that starts during such a move can get a readiness gate of the side that it leaves, which
/// then never opens.
pub fn moves_with_new_pods(objects: &[Transition], changes: &[Change]) -> Vec<Finding> {
    let side = |one: &Object| {
        let app = one.label(NAME_LABEL).filter(|_| one.has_alb_class())?;
        let is_auto_mode = auto_mode::group_of_class(one.ingress_class()).is_some();
        Some((
            format!("deployment/{}/{app}", one.namespace()),
            is_auto_mode,
        ))
    };
    let before: Vec<_> = (objects.iter().filter_map(|one| side(one.before.as_ref()?))).collect();
    let after = objects.iter().filter_map(|one| side(one.after.as_ref()?));
    let moved = after.filter(|(key, is_auto_mode)| {
        before.contains(&(key.clone(), !is_auto_mode))
            && !before.contains(&(key.clone(), *is_auto_mode))
    });
    let moved: Vec<_> = moved
        .map(|(key, _)| Address::new(Object::NAME, &key))
        .collect();
    let starting = changes.iter().filter(|change| {
        let fields = &change.fields;
        moved.contains(&change.address)
            && (fields.touch("spec.template") || fields.touch("spec.replicas"))
    });
    let finding = |change: &Change| {
        Finding::new(
            format!(
                "{}: its pods change as it moves between the controller and Auto Mode, so a new pod might never turn ready",
                change.address
            ),
            "1. change only its pods, and run `eksup up`; 2. change its `group`",
        )
    };
    starting.map(finding).collect()
}
