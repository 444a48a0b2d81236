//! Making the load balancer controller look at an Ingress again.
//!
//! It does not notice for hours what was changed in AWS, unless one of its Ingresses changes. These
//! annotations are that change, and stay once it has been made.

use std::sync::Arc;

use crate::kinds::kube::{Json, Object, marks};
use crate::serving::{Problem, Route};
use crate::stack::Inputs;

pub(super) fn request(inputs: &Inputs<'_>, key: &str, object: &mut Object) {
    let live = inputs.inventory.get::<Object>(key);
    let Some(live) = live.filter(|live| live.spec.is("ingress")) else {
        return;
    };
    let earlier = &live.spec.manifest["metadata"]["annotations"];
    let lost = (inputs.facts.lost_load_balancers).get(&live.output.load_balancer);
    let repair = drift_of(inputs, &live.spec).map(|problem| {
        let count = earlier[marks::REPAIR_ANNOTATION].text().split_once(':');
        let count = count.and_then(|(count, _)| count.parse::<u32>().ok());
        format!("{}: {problem}", count.unwrap_or(0).wrapping_add(1))
    });
    for (name, value) in [
        (marks::LOST_ANNOTATION, lost),
        (marks::REPAIR_ANNOTATION, repair.as_ref()),
    ] {
        if let Some(value) = value.map(String::as_str).or(earlier[name].as_str()) {
            Arc::make_mut(&mut object.manifest)["metadata"]["annotations"][name] = value.into();
        }
    }
}

fn drift_of(inputs: &Inputs<'_>, ingress: &Object) -> Option<Problem> {
    let route = Route::of(ingress)?;
    // Without its Service it has no rule either, and putting that back makes the controller look again.
    let service = format!("service/{}/{}", route.namespace, route.app);
    inputs.inventory.get::<Object>(&service)?;
    let followed = route.follow(inputs.facts.balancers.as_ref()?, false);
    followed.err().filter(Problem::is_drift)
}
