//! Add-ons that are not eksup's, or that have no role, and the moves to and from that.

use crate::adoption::has_adopted_cluster;
use crate::kinds::eks::Addon;
use crate::stack::{Blueprint, Inputs};

const DRIVERS: [&str; 2] = ["aws-ebs-csi-driver", "aws-efs-csi-driver"];

pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let (config, inventory) = (inputs.config, inputs.inventory);
    for name in &config.self_managed_addons {
        if (inventory.get::<Addon>(name)).is_some_and(|live| !live.spec.is_preserved()) {
            out.refuse(
                format!("addons.{name}: EKS would remove its software along with the add-on"),
                "1. give it `preserve: true` in place of `type`, and run `eksup up`; 2. make it `selfManaged`",
            );
        }
    }
    if !config.self_managed_addons.is_empty() && !inputs.facts.cluster.upgrade_path.is_empty() {
        let names = Vec::from_iter(config.self_managed_addons.iter().cloned()).join(", ");
        out.warn(
            format!("an upgrade does not move the self-managed add-ons: {names}"),
            "upgrade them yourself, or remove their `type` to have EKS manage them",
        );
    }
    for name in Addon::CORE {
        let is_new = config.addons.contains_key(name) && inventory.get::<Addon>(name).is_none();
        if is_new && has_adopted_cluster(inventory) {
            out.warn(
                format!("addons.{name} takes over any self-managed copy, restarts its pods and resets its settings"),
                "first carry your own settings, such as prefix delegation or a Corefile, into its `configuration`",
            );
        }
    }
    let mut groups = config.node_groups.iter();
    let new =
        groups.find(|(key, one)| one.role.arn.is_none() && inputs.sizings[key.as_str()].is_new);
    for name in DRIVERS {
        if let (Some(driver), Some((key, _))) = (config.addons.get(name), new)
            && driver.role.is_none()
        {
            out.warn(
                format!("addons.{name} has no role, and on the nodes of the new group {key} it could not call AWS"),
                "remove its `role: false`",
            );
        }
    }
}
