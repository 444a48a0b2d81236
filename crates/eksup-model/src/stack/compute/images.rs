//! Which image nodes boot. It moves only on an upgrade or when asked, so a newer one is a note.

use eksup_config::Os;

use super::Group;
use crate::facts::compute::{image_parameter, release_parameter};
use crate::kinds::compute::{LaunchTemplate, NodeGroup};
use crate::stack::Blueprint;

/// The release that a managed group must have. `None` leaves it as it is.
pub(super) fn release(out: &mut Blueprint, group: &Group<'_>) -> Option<String> {
    let (inputs, facts) = (group.inputs, &group.inputs.facts.compute);
    let (ami_type, version) = (group.ami.ami_type, &group.version());
    if let Some(pinned) = &group.config.release_version {
        // An upgrade over several minors passes through those that the release is not for.
        let is_for_version = minor_of_release(group).is_none_or(|minor| minor == *version);
        return is_for_version.then(|| pinned.clone());
    }
    let live = inputs.inventory.get::<NodeGroup>(group.key)?.spec;
    if live.version.as_ref() != Some(version) || live.ami_type != ami_type.api() {
        return None;
    }
    let Some(parameter) = release_parameter(ami_type, version) else {
        if inputs.options.refresh_nodes {
            let (cluster, name) = (inputs.env.cluster_name(), &live.name);
            group.warn(
                out,
                "AWS does not publish which Windows release is the newest, so its nodes stay as they are",
                format!("set `releaseVersion`, or run `aws eks update-nodegroup-version --cluster-name {cluster} --nodegroup-name {name}`"),
            );
        }
        return None;
    };
    let newest = facts.newest.get(&parameter)?;
    if inputs.options.refresh_nodes {
        return Some(newest.clone());
    }
    if live.release_version.as_ref() != Some(newest) {
        note_newer(out, group, newest);
    }
    None
}

/// The Kubernetes minor of a pinned release such as `1.35.2-20260101`. Bottlerocket's names none.
pub(super) fn minor_of_release(group: &Group<'_>) -> Option<String> {
    let pinned = group.config.release_version.as_ref()?;
    let minor = pinned
        .split(['.', '-'])
        .take(2)
        .collect::<Vec<_>>()
        .join(".");
    (group.config.ami_type.os() != Os::Bottlerocket).then_some(minor)
}

/// The image that a template names where EKS chooses none, and the description that records it.
pub(super) fn choose(out: &mut Blueprint, group: &Group<'_>) -> Option<(String, String)> {
    let (inputs, facts) = (group.inputs, &group.inputs.facts.compute);
    let (ami_type, version) = (group.ami.ami_type, &group.context.cluster.version);
    let purpose = format!("{ami_type} {version} ");
    let live = inputs.inventory.get::<LaunchTemplate>(group.key);
    let chosen =
        live.and_then(|live| Some(live.spec.description?.strip_prefix(&purpose)?.to_owned()));
    let newest = facts.newest.get(&image_parameter(ami_type, version));
    let image = match (chosen, newest) {
        (Some(chosen), Some(newest)) if !inputs.options.refresh_nodes => {
            if chosen != *newest {
                note_newer(out, group, newest);
            }
            chosen
        }
        (_, Some(newest)) => newest.clone(),
        (Some(chosen), None) => chosen,
        (None, None) => {
            let publisher = match ami_type.os() {
                Os::Ubuntu => "Canonical",
                _ => "AWS",
            };
            out.refuse(
                format!(
                    "{}: {publisher} publishes no {ami_type} image for Kubernetes {version} here",
                    group.path()
                ),
                "choose another `amiType`, or name an image with `ami`",
            );
            return None;
        }
    };
    Some((image.clone(), purpose + &image))
}

fn note_newer(out: &mut Blueprint, group: &Group<'_>, newest: &str) {
    out.note(format!(
        "{}: a newer node image is out ({newest}); `eksup up --refresh-nodes` moves to it",
        group.path()
    ));
}
