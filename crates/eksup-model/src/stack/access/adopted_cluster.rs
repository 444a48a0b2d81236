//! Roles that pods got while the cluster was an existing one.

use std::borrow::Cow;

use eksup_config::{Config, Identity};
use eksup_engine::Inventory;

use crate::adoption::has_adopted_cluster;
use crate::kinds::eks::Addon;
use crate::kinds::kube::Object;
use crate::stack::pod_roles::ROLE_ANNOTATION;

/// An account that uses IRSA goes on doing so, or its running pods would lose their role.
pub(in crate::stack) fn keep_irsa(config: &mut Cow<'_, Config>, inventory: &Inventory) {
    if config.service_accounts.is_empty() || !has_adopted_cluster(inventory) {
        return;
    }
    let config = config.to_mut();
    for account in (config.service_accounts.values_mut()).filter(|one| one.is_identity_open) {
        let live = inventory.get::<Object>(&format!(
            "serviceaccount/{}/{}",
            account.namespace, account.name
        ));
        if live.is_some_and(|live| live.spec.annotation(ROLE_ANNOTATION).is_some()) {
            account.identity = Identity::Irsa;
        }
    }
    if config
        .identities()
        .all(|identity| identity == Identity::Irsa)
    {
        (config.addons)
            .retain(|name, addon| !addon.is_implied || inventory.get::<Addon>(name).is_some());
    }
}
